# The far side of channel.py. It needs bash 3.2, and coreutils or BusyBox. $mark is set before this text.
#
# stdin:  requests. Each is a line of bash that calls a function below and ends in NUL; some have data after them.
# stdout: what the request printed, then "$mark=" and its status in three digits.
# stderr: what jobs print, as lines "$mark JOB STREAM BASE64". They are short, so two writers never mix.
# When stdin ends, for whatever reason, so do the jobs. They also end if $hermes_lease is set and no
# request comes for that many seconds.

set +euC
exec 5>&2
dir=${TMPDIR:-/tmp}/.hermes-$mark

if stat -c %s / >/dev/null 2>&1; then
  describe() { stat -L -c '%f %s' "$1"; }
  encode() { base64; }
else # BSD
  describe() { stat -L -f '%Xp %z' "$1"; }
  encode() { base64 -b 76; }
fi

fail() { echo "$1"; return 1; }

hello() {
  local program
  for program in base64 cat chmod dd grep head ls mkdir mkfifo mv readlink rm rmdir sleep stat; do
    command -v $program >/dev/null || fail "$program: command not found" || return
  done
  printf '\0%s\0%s' "$HOME" "$(pwd -P)"
}

# Files

resolve() { # the longest start of the path that can be followed, and the rest
  local start=$1 rest=
  until [ -z "$start" ] || readlink -f "$start" 2>/dev/null; do
    rest=/${start##*/}$rest start=${start%/*}
  done
  printf '\0%s' "$rest"
}

entries() (
  cd "$1" || exit
  [ -r . ] || fail "Permission denied" || exit
  shopt -s dotglob nullglob
  for name in *; do
    if [ -L "$name" ]; then kind=link
    elif [ -f "$name" ]; then kind=file
    elif [ -d "$name" ]; then kind=folder
    else kind=special; fi
    printf '%s\0%s\0' "$name" $kind
  done
)

block() { # path, block size, index
  [ -f "$1" ] || [ ! -e "$1" ] || fail "Invalid argument" || return # a pipe would hold up every later request
  dd bs="$2" skip="$3" count=1 <"$1" 2>/dev/null
}

put() { # path, mode or nothing, size. The data is read to its end whatever happens, or it would pass for requests.
  head -c "$3" | { store "$@"; status=$?; cat >/dev/null; exit $status; }
}

store() {
  local folder=${1%/*}/ mode=$2 in_place= staged
  staged=$folder.hermes-$mark
  if [ -e "$1" ]; then
    [ ! -d "$1" ] || fail "Is a directory" || return
    [ -f "$1" ] || fail "Invalid argument" || return
    [ -w "$1" ] || fail "Permission denied" || return
    # A rename would part the file from its hard links or its owner, or is not allowed.
    local listed=($(ls -ldn "$1")) described=($(describe "$1"))
    [ "${listed[1]}" = 1 ] && [ -O "$1" ] && [ -w "$folder" ] || in_place=1
    [ -w "$folder" ] || staged=$dir.staged
    [ -n "$mode" ] || printf -v mode %o $((0x${described[0]} & 07777))
  fi
  mkdir -p "$folder" && (
    trap 'rm -f "$staged"' EXIT
    [ -z "$mode" ] || umask 077
    cat >"$staged" || exit
    described=($(describe "$staged"))
    [ "${described[1]}" = "$3" ] || fail "Input/output error" || exit
    if [ -n "$in_place" ]; then cat "$staged" >"$1"
    else { [ -z "$mode" ] || chmod "$mode" "$staged"; } && mv -f "$staged" "$1"; fi
  )
}

remove() { if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1"; else rm "$1" </dev/null; fi; }

# Whole folders, for mirror.py

digests() { # the size that is too large, and find's test for what to pass over. Other files get no digest.
  command -v sha256sum >/dev/null && command -v tar >/dev/null && command -v find >/dev/null ||
    fail "It needs find, sha256sum and tar." || return
  find . \( "${@:2}" \) -prune -o -type f -size -"$1"c -exec sha256sum {} + 2>/dev/null
  find . \( "${@:2}" \) -prune -o ! -type d ! \( -type f -size -"$1"c \) -print 2>/dev/null
  return 0
}

pack() { tar cf - "$@" 2>/dev/null; }

unpack() { head -c "$1" | { tar xf -; status=$?; cat >/dev/null; exit $status; }; }

# Jobs

LOADER='__hermes_script=$(cat <&9); exec 2>&8 8>&- 9<&-; eval "$__hermes_script"'

start() { # job, kind of stdin, size of the script. Prints the job's process id.
  local script=$(head -c "$3")
  [ "${script: -${#mark}}" = $mark ] || fail "The script was cut short." || return
  [ $2 != pty ] || script --version >/dev/null 2>&1 || fail "pty needs the program script from util-linux." || return
  { [ -O "$dir" ] || mkdir -m 700 "$dir"; } && mkfifo "$dir/$1".{in,out,err} || return
  printf %s "$(supervise $1 $2 4>&1 </dev/null >/dev/null 2>&1 &)"
}

supervise() {
  local job=$1 out err pid status
  relay $job out <"$dir/$job.out" 4>&- & out=$!
  relay $job err <"$dir/$job.err" 4>&- & err=$!
  # The helpers are children of this shell: `script` never exits while it has a child that it did not start.
  exec 6<>"$dir/$job.in" 3</dev/null 9< <(exec 4>&- 5>&-; printf %s "$script")
  [ $2 = closed ] || exec 3< <(exec 4>&- 9<&-; feed $job)
  exec 7>"$dir/$job.out" 8>"$dir/$job.err"
  set -m
  launch $job $2 4>&- & pid=$!
  set +m
  echo $pid >"$dir/$job.pid"
  echo $pid >&4
  exec 3<&- 4>&- 9<&-
  wait $pid
  printf -v status %s=%03d $mark $?
  printf $status >&7 # behind the script's own output, so that the other side knows when it has all of that
  printf $status >&8
  echo end >&6
  exec 6>&- 7>&- 8>&-
  wait $out # the job lasts while a child holds its output
  rm -f "$dir/$job".*
  for _ in 1 2 3 4 5 6 7 8 9 10; do kill -0 $err || return; sleep 0.2; done
  kill $err
}

launch() {
  exec <&3 >&7 3<&- 5>&- 6>&- 7>&-
  export HERMES_JOB=$mark-$1.
  [ $2 = pty ] || exec "$BASH" --norc -c "$LOADER" bash
  printf -v command 'stty rows 40 cols 160; SHELL=%q exec %q --norc -c %q bash' "$SHELL" "$BASH" "$LOADER"
  SHELL=$BASH exec script -qec "$command" /dev/null 2>&8
}

relay() { # one read of a pipe takes all that is in it, so no piece ends inside a status
  local piece IFS=$'\n'
  while piece=$(exec 5>&-; dd bs=1048576 count=1 | encode) && [ -n "$piece" ]; do
    printf "$mark $1 $2 %s\n" $piece . >&5
  done
}

feed() {
  local line
  while read -r line <&6 && [ "$line" != end ] && base64 -d <<<"$line"; do echo "$mark $1 in ." >&5; done
}

send() { [ -p "$dir/$1.in" ] && echo "$2" 1<>"$dir/$1.in"; }

signal() { # job, signal. Those that left the job's process group are known by their environment.
  local pid found=1
  read -r pid <"$dir/$1.pid" || return
  kill -$2 -- -$pid && found=0
  for pid in $(grep -lsF HERMES_JOB=$mark-$1. /proc/[0-9]*/environ); do
    kill -$2 ${pid//[^0-9]/} && found=0
  done
  return $found
} 2>/dev/null

stop() { # jobs
  local job left
  for job; do signal $job TERM; done
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    left=
    for job; do [ -e "$dir/$job.pid" ] && left=1; done
    [ -n "$left" ] || return 0
    sleep 0.1
  done
  for job; do signal $job KILL; done
}

finish() {
  shopt -s nullglob
  local jobs=("$dir"/*.pid)
  jobs=("${jobs[@]##*/}")
  stop "${jobs[@]%.pid}"
  rm -rf "$dir"
}

trap finish EXIT
trap exit HUP PIPE TERM
while IFS= read -r -d '' ${hermes_lease:+-t$hermes_lease} request; do
  eval "$request" 2>&1
  printf %s=%03d $mark $?
done
