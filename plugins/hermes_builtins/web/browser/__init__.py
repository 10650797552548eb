"""The `browser_*` tools, on Playwright. See docs/guides/web.md."""

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from hermes import Access, Call, Profile, Session, Tool, Verdict, hookimpl
from hermes_builtins.web.browser.api import BrowserHooks

if TYPE_CHECKING:
    from hermes_builtins.doctor.api import Finding

requires = ["terminal", "web"]

_TYPES = dict.fromkeys(("full", "clear", "annotate"), "boolean") | {"params": "object", "index": "integer"}
# Each action's description and parameters; a star marks those that are required.
ACTIONS = {
    "navigate": ("Open a URL in the browser. Returns the page as a tree, with refs such as e3.", "url*"),
    "snapshot": ("The browser's page as a tree with refs. full lifts the limit on its length.", "full"),
    "click": ("Click an element of the browser's page. A download is saved in the workspace.", "ref*"),
    "type": ("Replace a field's text in the browser's page, or choose a list's option by its label.", "ref* text*"),
    "scroll": ("Scroll the browser's page up or down.", "direction*"),
    "back": ("Go back one page in the browser.", ""),
    "press": ("Press a key in the browser, such as Enter, Tab or Control+a.", "key*"),
    "tabs": ("List the browser's tabs. action select or close takes an index.", "action index"),
    "dialog": ("Answer the page's open dialog. action is accept or dismiss.", "action* prompt_text dialog_id"),
    "get_images": ("List the images on the browser's page.", ""),
    "vision": ("Save a screenshot of the browser, and answer a question about it.", "question* annotate"),
    "console": ("The page's console messages and errors, or the value of a JavaScript expression.", "clear expression"),
    "cdp": ("Send a Chrome DevTools Protocol command to the page. The user is asked.", "method* params"),
}


async def _run(call: Call) -> Any:
    from hermes_builtins.lib.extras import need_extra

    need_extra("browser", "The browser", "playwright")
    from hermes_builtins.web.browser.actions import act

    return await act(call)


def _access(call: Call) -> Access:
    """A DevTools command may name files to upload, and a folder for downloads."""
    params = call.arguments.get("params") or {}
    dragged = params["data"] if isinstance(params.get("data"), dict) else {}
    uploads = [path for each in (params, dragged) if isinstance(each.get("files"), list) for path in each["files"]]
    downloads = [params["downloadPath"]] if params.get("downloadPath") else []
    return Access(
        [os.path.abspath(str(path)) for path in uploads], ["browser", *map(os.path.abspath, map(str, downloads))]
    )


@cache
def _tool(action: str) -> Tool:
    description, parameters = ACTIONS[action]
    names = parameters.replace("*", "").split()
    properties = {name: {"type": _TYPES.get(name, "string")} for name in names}
    schema = {"type": "object", "properties": properties, "required": [n for n in names if f"{n}*" in parameters]}
    return Tool(f"browser_{action}", description, schema, _run, "browser", access=_access)


@hookimpl
def hookspecs() -> object:
    return BrowserHooks


@hookimpl
def settings() -> Mapping[str, str]:
    return {"browser": "hermes_builtins.web.browser.engines:Options"}


@hookimpl
async def tools(session: Session) -> list[Tool]:
    # Without the extra there is one tool, which tells the command that installs it.
    actions = ACTIONS if find_spec("playwright") else ["navigate"]
    return [_tool(action) for action in actions]


@hookimpl
async def judge_call(call: Call) -> Verdict | None:
    if call.name != "browser_cdp":
        return None
    url = re.sub(r"[\0- ]", "", str((call.arguments.get("params") or {}).get("url", "")))  # browsers skip these
    if re.match(r"(view-source:)*file:", url, re.IGNORECASE):  # such a page could go on to any other file
        return Verdict("deny", "The browser opens no file: address. Use read_file, or serve the folder over HTTP.")
    reason = "A raw DevTools command can read and write files, and is past the address rules."
    return Verdict("ask", reason, {"owner_only": True})


@hookimpl
def provides() -> Mapping[type, Any]:
    return {SharedBrowsers: SharedBrowsers}


@hookimpl(optionalhook=True)
async def doctor_checks(profile: Profile) -> "list[Finding]":
    from hermes_builtins.web.browser.engines import findings

    return findings(profile) if find_spec("playwright") else []


class SharedBrowsers:
    """The browsers that a profile's sessions share."""

    def __init__(self, profile: Profile) -> None:
        from hermes_builtins.web.browser.engines import Engines

        self.engines = Engines(profile)
        self.aclose = self.engines.aclose
