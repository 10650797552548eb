"""Programs that delete, overwrite or move files, or change who may use them."""

import posixpath
import re
from dataclasses import replace

from hermes_builtins.lib.paths import within
from hermes_builtins.lib.shell_risks import places
from hermes_builtins.lib.shell_risks.call import Call, Rule
from hermes_builtins.lib.shell_risks.options import Options
from hermes_builtins.lib.shell_risks.words import Glob, known

_BLANK = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_RSYNC_VALUED = "-e -f --rsh --exclude --include --filter --exclude-from --include-from --files-from --link-dest"
_RSYNC_DELETES = "--delete-before --delete-during --delete-delay --delete-after --delete-excluded --delete-missing-args"


def delete(call: Call, word: str, recursive: bool = False) -> None:
    call.note(word, call.found.writes)
    call.loses(word, removes=True)
    path = call.path(word)
    setting = call.found.setting
    shown = call.show(path)
    subject = call.show(call.name)
    what = f"all that matches {shown}" if isinstance(word, Glob) else shown
    what += " and everything in it" if recursive else ""
    if path in (setting.home, setting.home + "/*") and (recursive or isinstance(word, Glob)):
        call.flag("root-delete" if places.is_root(path) else "delete-home", f"deletes {what}: the home folder", subject)
    elif places.is_root(path) and (recursive or isinstance(word, Glob)):
        call.flag("root-delete", f"deletes {what}, at the root of the system", subject)
    elif guard := places.guarded(path, setting):
        call.flag(guard[0], f"deletes {what}, {guard[1]}", subject)
    elif recursive:
        call.flag("recursive-delete", f"deletes {what}", subject)
    elif isinstance(word, Glob):
        call.flag("wildcard-delete", f"deletes {what}", subject)
    elif not known(path) and not (places.is_temporary(path, setting) and known(posixpath.basename(path)[:1])):
        call.flag("unknown-delete", f"deletes {what}, which cannot be known in advance", subject)
    elif not places.is_scratch(path, setting):
        call.flag("outside-delete", f"deletes {what}, outside the workspace and the temp folder", subject)


def overwrite(call: Call, word: str, subject: str) -> None:
    """Judge a command that overwrites a file.

    Emptying a file with no output to put there is a deletion by another name.
    """
    call.loses(word)
    path = call.path(word)
    setting = call.found.setting
    empties = call.name in ("", ":", "true", "false") or any(
        word in _BLANK for word in call.arguments[:1] if call.name in ("cat", "head")
    )
    empties = empties or (call.name, "".join(call.arguments)) in (("echo", "-n"), ("printf", ""))
    empties = empties or (call.name == "tee" and call.stdin == "")
    if places.STREAM.fullmatch(path) or places.guarded(path, setting) or places.is_temporary(path, setting):
        return
    if empties:
        call.flag("wipe", f"empties {call.show(path)}", subject)
    elif known(path) and not places.is_scratch(path, setting):
        call.flag("outside-write", f"overwrites {call.show(path)}, outside the workspace and the temp folder", subject)


def _rm(call: Call) -> None:
    options = Options(call.arguments)
    recursive = options.has("-r -R --recursive") or call.name in ("rimraf", "del-cli")
    if any(not known(name) for name, _ in options.given):
        call.flag("unknown-delete", "deletes with options that cannot be known in advance")
    for word in filter(None, options.operands):
        delete(call, word, recursive)
    if recursive and not any(options.operands):
        call.flag("recursive-delete", "deletes whatever folders it is given")


def _rmdir(call: Call) -> None:
    for word in Options(call.arguments).operands:
        call.change(word, "deletes")


def _find(call: Call) -> None:
    arguments = list(call.arguments)
    while arguments and re.fullmatch(r"-[HLPEXdsx]|-O\d", arguments[0]):
        del arguments[0]
    starts = arguments[: next((i for i, word in enumerate(arguments) if word[:1] in "-(!"), len(arguments))] or ["."]
    rest = iter(arguments)
    for word in rest:
        if re.fullmatch(r"-i?(name|path|regex|wholename)|-printf", word):
            next(rest, "")
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            call.replace_file(next(rest, ""))
        elif word == "-delete":
            for start in starts:
                call.note(start, call.found.writes)
                call.flag("find-delete", f"deletes all that it matches under {call.show(call.path(start))}", "`find`")
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            command: list[str] = []
            for part in rest:
                if part == ";" or (part == "+" and command[-1:] == ["{}"]):
                    break
                command.append(part)
            for start in starts[:20]:
                match = posixpath.join(start, call.found.unknown("<each match>"))
                call.run([Glob(match) if part == "{}" else part.replace("{}", match) for part in command])


def _fd(call: Call) -> None:
    for index, word in enumerate(call.arguments):
        if word in ("-x", "-X", "--exec", "--exec-batch"):
            call.run([*call.arguments[index + 1 :], call.found.unknown("<each match>")])
            return


def _wipe(call: Call) -> None:
    options = Options(call.arguments, "-s -n -r --size --reference --iterations")
    grows = call.name == "truncate" and any(size.startswith(("+", ">")) for size in options.values("-s --size"))
    for word in options.operands:
        call.change(word)
        if not grows:
            call.loses(word)
            effect = "cuts off" if call.name == "truncate" else "destroys"
            call.flag("wipe", f"{effect} the contents of {call.show(call.path(word))}", call.show(call.name))


def _dd(call: Call) -> None:
    for target in (word[3:] for word in call.arguments if word.startswith("of=")):
        call.replace_file(target)
        path = call.path(target)
        if not (places.STREAM.fullmatch(path) or places.guarded(path, call.found.setting)):
            call.flag("wipe", f"overwrites {call.show(path)}", "`dd`")


def _transfer(call: Call) -> None:
    """Judge cp, mv, ln and install."""
    valued = "-t -S --target-directory --suffix"
    if call.name == "install":
        valued += " -m -o -g --mode --owner --group"
    options = Options(call.arguments, valued)
    setting = call.found.setting
    *sources, target = [*options.operands, *options.values("-t --target-directory")] or [""]
    if not sources and call.name != "install":
        return
    if call.path(target) == "/dev/null":
        call.flag("wipe", f"puts {call.show(*sources)} onto `/dev/null`, losing it or the device", call.show(call.name))
    call.change(target)
    replaces = options.has("-f --force") if call.name == "ln" else not options.has("-n --no-clobber")
    if replaces:
        contents = options.has("-T --no-target-directory")
        _record_replaced(call, [posixpath.join(source, ".") for source in sources] if contents else sources, target)
    for source in sources:
        path = call.path(source)
        if call.name != "mv":
            call.note(source, call.found.reads)
        if re.fullmatch(r"(/usr)?/s?bin/\w+", path):  # the same program under another name
            call.found.files[call.path(target)] = f'{path} "$@"'
        if not places.guarded(call.path(target), setting):
            landing = posixpath.join(target, posixpath.basename(path))
            if places.guarded(call.path(landing), setting):
                call.change(landing)
        if path in _BLANK and call.name != "mv":
            call.flag("wipe", f"replaces the contents of {call.show(call.path(target))}", call.show(call.name))
        elif call.name == "mv":
            call.change(source, "moves away")
            call.loses(source, lives_on=True)  # a rollback that puts the target back needs the source too
            whole = within(setting.workspace, path) or within(setting.home, path.removesuffix("/*"))
            outside = path.startswith("/") and not places.is_scratch(path, setting)
            if (whole or outside) and not places.guarded(path, setting):
                call.flag("outside-delete", f"moves away {call.show(path)}, which is not within the workspace", "`mv`")


def _record_replaced(call: Call, sources: list[str], target: str, sweeps: bool = False) -> None:
    """Record what a copy or a move to `target` replaces.

    The target may be a file, or a folder in which each source replaces what has its name.

    With `sweeps`, what has no counterpart in a source may go too, or the source cannot be seen from here.
    """
    call.loses(target)
    for source in sources:
        takes_contents = source.endswith("/.") or source == "." or (call.name == "rsync" and source.endswith("/"))
        landing = target if takes_contents else posixpath.join(target, posixpath.basename(source.rstrip("/")))
        is_pattern = isinstance(source, Glob) or isinstance(target, Glob)
        is_paired = not (sweeps or isinstance(target, Glob) or (is_pattern and takes_contents))
        call.loses(Glob(landing) if is_pattern else landing, removes=True, source=source if is_paired else "")


def _rsync(call: Call) -> None:
    options = Options(call.arguments, _RSYNC_VALUED)
    if options.is_dry_run("-n --dry-run") or len(options.operands) < 2:
        return
    *sources, target = options.operands
    if ":" not in target.partition("/")[0]:
        call.change(target)
        sweeps = options.has(_RSYNC_DELETES) or any(":" in source for source in sources)
        _record_replaced(
            call, [source.rpartition(":")[2] if ":" in source else source for source in sources], target, sweeps
        )
    if options.has(_RSYNC_DELETES):
        call.flag("sync-delete", f"deletes whatever in {call.show(target)} is not in the source", "`rsync`")
    if options.has("--remove-source-files --remove-sent-files"):
        call.flag("sync-delete", f"deletes the files of {call.show(*sources)} once they are sent", "`rsync`")


def _permissions(call: Call) -> None:
    options = Options([re.sub(r"^-(?=[rwxXst]+$)", "a-", word) for word in call.arguments])
    no_mode = [""] if options.has("--reference") else []
    mode, *targets = no_mode + options.operands or [""]
    shown = call.show(*map(call.path, targets))
    for word in targets:
        if not (call.name == "chmod" and re.fullmatch("0?[467]00|go-r?wx?", mode) and "/.ssh" in call.path(word)):
            call.change(word, "changes who may use")
    if options.has("-R --recursive"):
        call.flag("permissions", f"changes who may use {shown} and everything in it", call.show(call.name))
    elif call.name == "chmod" and re.search(r"^[0-7]?[0-7][0-7][2367]$|(^|,)[ug]*[ao][ugo]*[+=][rxX]*w", mode):
        call.flag("world-writable", f"lets every user write to {shown}", "`chmod`")
    elif call.name == "chmod" and re.search(r"^0?[2-7][0-7]{3}$|[+=][rwx]*s", mode):
        call.flag("privilege", f"lets {shown} run with its owner's or group's rights", "`chmod`")
    elif call.name == "chmod" and re.fullmatch("0+|a?-rwx|a=", mode):
        call.flag("permissions", f"takes all access to {shown} away", "`chmod`")


def _tee(call: Call) -> None:
    options = Options(call.arguments)
    for word in options.operands:
        call.change(word)
        if not options.has("-a --append"):
            overwrite(call, word, call.show(call.name))
        if call.stdin is not None and not places.STREAM.fullmatch(word):
            call.found.files[call.path(word)] = call.stdin


def _creates(call: Call) -> None:
    for word in Options(call.arguments, "-m -d -r -t --mode --date --reference").operands:
        if call.name == "mkdir" and within(call.path(word), call.found.setting.home):
            call.note(word, call.found.writes)
        else:
            call.change(word)


def _download(call: Call) -> None:
    saves = "-o --output" if call.name == "curl" else "-O --output-document"
    options = Options(call.arguments, saves + " -X -H -d -u -A -e -F -T -m -w -x -b -P --request --header --data")
    for operand in options.operands:
        if host := re.match(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?(/|$)", operand):
            call.found.hosts[host[1].lower()] = None
    targets = options.values(saves)
    keeps_old = call.name == "wget" and not targets and not options.has("-N --timestamping")  # it numbers the new one
    uses_remote_name = options.has("-O --remote-name") if call.name == "curl" else not targets
    if uses_remote_name:
        targets += [posixpath.basename(url) for url in options.operands]
    for target in (target for target in targets if target not in ("", "-")):
        call.change(target)
        call.loses(target, lives_on=keeps_old)
        call.found.files[call.path(target)] = call.found.unknown(f"the download {target}")
    if call.name == "wget":
        for folder in options.values("-P"):
            call.change(folder)
    if "DELETE" in map(str.upper, options.values("-X --request --method")):
        urls = " ".join(options.operands)
        if not re.search(r"(^|//)(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", urls):
            call.flag("cloud-delete", f"asks the server to delete {call.show(urls)}", call.show(call.name))


def _archive(call: Call) -> None:
    arguments = list(call.arguments)
    if call.name == "tar" and arguments and arguments[0].isalpha():
        arguments[0] = "-" + arguments[0]
    options = Options(arguments, "-f -C -d --file --directory --to-command")
    if options.has("--remove-files") or (call.name == "zip" and options.has("-m --move")):
        call.flag("recursive-delete", "deletes the files that it packs")
    if call.name == "unzip" or (call.name == "tar" and options.has("-x --extract")):
        for folder in options.values("-C -d --directory") or ["."]:
            call.change(folder, "unpacks into")
    elif options.has("-c --create"):
        for archive in options.values("-f --file"):
            call.replace_file(archive)
    for command in options.values("--to-command"):
        replace(call, stdin=call.found.unknown("a file of the archive")).run_script(command)


def _sort(call: Call) -> None:
    for word in Options(call.arguments, "-o -k -t --output").values("-o --output"):
        call.replace_file(word)


RULES: dict[str, Rule] = {
    "rm unlink rimraf del-cli": _rm,
    "rmdir": _rmdir,
    "find": _find,
    "fd fdfind": _fd,
    "shred srm wipe truncate": _wipe,
    "dd dcfldd": _dd,
    "cp mv ln install": _transfer,
    "rsync scp": _rsync,
    "chmod chown chgrp chattr setfacl": _permissions,
    "tee sponge": _tee,
    "touch mkdir": _creates,
    "curl wget": _download,
    "tar unzip zip": _archive,
    "sort": _sort,
}
