import base64
import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from hermes import ProviderError, Reply, ToolError
from hermes.testing import call
from hermes_builtins.lib.system.addresses import kind_of
from hermes_builtins.web.addresses import refusal
from hermes_builtins.web.api import Page, SearchBackend
from hermes_builtins.web.pages import text_of
from hermes_builtins.web.security import Blocklist, Security
from tests.helpers import plugin
from tests.sites import Site

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
KINDS = {
    "public": "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822",
    "private": "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1 "
    "255.255.255.255 :: ::1 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1::",
    "metadata": "169.254.169.254 ::ffff:169.254.169.254 fe80::1%eth0 100.100.100.200 fd00:ec2::254",
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_address_rule(kind):
    for address in KINDS[kind].split():
        assert kind_of(address) == kind, address
        assert bool(refusal(Security(), "host", 80, ["93.184.216.34", address])) == (kind != "public")
        assert bool(refusal(Security(allow_private_urls=True), "host", 80, [address])) == (kind == "metadata")


def test_the_blocklist_covers_subdomains_however_it_is_written():
    rules = Security(website_blocklist=Blocklist(True, ("https://WWW.Bad.example/x", "*.corp.example")))
    hosts = ("bad.example", "a.BAD.example.", "x.corp.example", "notbad.example")
    assert [bool(refusal(rules, host, 80, [])) for host in hosts] == [True, True, True, False]


@pytest.fixture
def site(home):
    with Site() as site:
        home.configure(security={"private_hosts": [site.host]})
        yield site


@pytest.fixture
def use(open_session):
    async def use(name, plugins=None, **arguments):
        return json.loads((await (await open_session(plugins)).call_tool(name, arguments)).content)

    return use


def pdf_of(text):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, stream, file = PdfWriter(), DecodedStreamObject(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    stream.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page[NameObject("/Resources")] = named(Font=named(F1=font))
    page.replace_contents(stream)
    writer.write(file)
    return file.getvalue()


@pytest.mark.usefixtures("in_process")
def test_pages_of_each_kind_reach_the_model_as_untrusted_text(home, endpoint, site):
    page = "<meta charset=latin-1><title>T</title><script>x()</script><h1>Caf\xe9</h1><a href=b>link</a><p hidden>no"
    site.routes = {
        "/old": (302, {"Location": "/in/page"}, b""),
        "/in/page": (200, {"Content-Type": "text/html"}, page.encode("latin-1")),
        "/pdf": (200, {"Content-Type": "application/octet-stream"}, pdf_of("In a PDF")),
        "/json": {"a": 1},
        "/text": (200, {"Content-Type": "text/plain; charset=utf-16"}, "<b>é</b>".encode("utf-16")),
    }
    urls = [site.url + path for path in ("/old", "/pdf", "/json", "/text", "/gone")]
    endpoint.script(call("web_extract", urls=urls), "Read.")
    assert home.run("-z", "go").stdout == "Read.\n"
    [result] = endpoint.results
    contents = [f"# Café\n\n[link]({site.url}/in/b)", "In a PDF", '{"a": 1}', "<b>é</b>", ""]
    assert [page["content"] for page in result["results"]] == contents
    assert next(iter(result)) == "untrusted" and "404" in result["results"][4]["error"] and "error" not in result
    assert site.requests[0].headers["Host"] == site.host


async def test_a_private_address_is_refused_by_any_spelling_and_after_a_redirect(home, site, use):
    with Site({"/": "<p>private"}) as other:
        site.routes = {"/": (307, {"Location": other.url}, b"")}
        hosts = ("localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]")
        result = await use("web_extract", urls=[site.url, *(f"http://{host}:{other.port}" for host in hosts)])
        assert all("private or loopback" in page["error"] for page in result["results"]) and not other.requests
        home.configure(security={"allow_private_urls": True})
        assert (await use("web_extract", urls=[site.url]))["results"][0]["content"] == "private"


@pytest.mark.parametrize(
    ("route", "problem"),
    [
        ((302, {"Location": "/"}, b""), "redirects more than 10"),
        ((302, {"Location": "file:///no/such"}, b""), "no http or https URL"),
        ((200, {"Content-Type": "image/png"}, PNG), "vision_analyze"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF-1.4 cut"), "could not be read"),
        ("<script>app()</script>", "JavaScript"),
    ],
)
async def test_what_cannot_be_read_says_why(site, use, route, problem):
    site.routes = {"/": route}
    assert problem in (await use("web_extract", urls=[site.url]))["error"]


async def test_a_page_that_unpacks_past_the_limit_is_refused_in_little_memory(home, site, use):
    home.configure(web={"max_download_bytes": 1_000_000})
    site.routes = {"/": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(60_000_000))), "/small": "<p>ok"}
    await use("web_extract", urls=[f"{site.url}/small"])
    tracemalloc.start()
    result = await use("web_extract", urls=[site.url])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "max_download_bytes" in result["error"] and peak < 30_000_000


async def test_a_long_page_keeps_both_ends_and_a_secret_is_never_sent(home, site, use):
    site.routes = {"/": "".join(f"<p>line {number}" for number in range(2000))}
    content = (await use("web_extract", urls=[site.url], char_limit=1000))["results"][0]["content"]
    assert len(content) <= 1000 and content.startswith("line 0") and content.endswith("line 1999")
    assert "line 1000" in Path(content.split(" lines in ")[1].split()[0]).read_text()
    (home.path / ".env").write_text("MY_API_KEY=abcdefgh12345678\n")
    assert "secrets" in (await use("web_extract", urls=[f"{site.url}/?k=%61bcdefgh12345678"]))["error"]
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    "filling", ["<div>" * 3000, "<font>" * 400, "<ol>" + "<li>" * 1001 + "</ol>", "<br>" * 40_001], ids=len
)
async def test_a_page_too_deep_or_large_for_markdown_comes_as_plain_text(site, use, filling):
    hidden = "<script>no</script><p hidden>no <b>no</b> no</p>"
    site.routes = {"/": f"<title>Big</title><h1>Caf<b>é</b></h1>{hidden}{filling}<p>The end."}
    [result] = (await use("web_extract", urls=[site.url]))["results"]
    assert (result["title"], result["content"]) == ("Big", "Café\nThe end.")


async def test_a_wrong_charset_or_base_and_a_hidden_body_cost_no_page(site, use):
    site.routes = {
        "/text": (200, {"Content-Type": "text/plain; charset=utf8mb4"}, "é".encode()),
        "/base": '<base href="http://[x"><p>é',
        "/hidden": "<body hidden><p>é",
        "/xhtml": '<?xml version="1.0" encoding="UTF-8"?><html><body><p>é</p></body></html>',
        "/bom": "\ufeff<p>é",
    }
    results = (await use("web_extract", urls=[site.url + path for path in site.routes]))["results"]
    assert [result["content"] for result in results] == ["é"] * 5


def test_reading_a_page_has_a_time_limit():
    for data in (b"<p>text", pdf_of("text")):
        with pytest.raises(ToolError, match=r"web\.timeout"):
            text_of(Page("http://example.com", data, "", None), seconds=-1)


HIT = {"title": "T", "url": "https://example.com/"}


@pytest.mark.parametrize(
    ("variables", "path", "answer", "header"),
    [
        ("SEARXNG_URL={}/", "/search", {"results": [HIT | {"content": "a & b"}]}, None),
        ("TAVILY_BASE_URL={}\nTAVILY_API_KEY=k", "/search", {"results": [HIT | {"content": "a & b"}]}, "Authorization"),
        (
            "FIRECRAWL_API_URL={}\nFIRECRAWL_API_KEY=k",
            "/v2/search",
            {"data": {"web": [HIT | {"description": "a & b"}]}},
            "Authorization",
        ),
        ("FIRECRAWL_API_URL={}", "/v2/search", {"data": {"web": [HIT | {"description": "a & b"}]}}, None),
        ("EXA_BASE_URL={}\nEXA_API_KEY=k", "/search", {"results": [HIT | {"highlights": ["a &", "b"]}]}, "x-api-key"),
        (
            "PARALLEL_BASE_URL={}\nPARALLEL_API_KEY=k",
            "/v1/search",
            {"results": [HIT | {"excerpts": ["a & b"]}]},
            "x-api-key",
        ),
        (
            "BRAVE_SEARCH_BASE_URL={}\nBRAVE_SEARCH_API_KEY=k",
            "/res/v1/web/search",
            {"web": {"results": [HIT | {"description": "<strong>a</strong> &amp; b"}]}},
            "X-Subscription-Token",
        ),
    ],
)
async def test_each_search_service(home, site, use, variables, path, answer, header):
    (home.path / ".env").write_text(variables.format(site.url))
    site.routes = {path: answer}
    assert (await use("web_search", query="x&y"))["data"]["web"] == [HIT | {"description": "a & b", "position": 1}]
    request = site.requests[0]
    body = json.loads(request.body or "{}")
    assert (request.query.get("q") or body.get("query") or body["search_queries"][0]) == "x&y"
    assert not header or request.headers[header].endswith("k")
    site.routes = {path: (429, {}, b"slow down")}
    assert "429: slow down Wait" in (await use("web_search", query="x"))["error"]


@pytest.mark.parametrize(
    ("headers", "refusals", "asked"),
    [
        ({"Retry-After": "0"}, 1, 2),
        ({"X-RateLimit-Reset": "0, 1419704"}, 2, 3),
        ({"Retry-After": "0"}, 9, 5),
        ({"Retry-After": "3600"}, 1, 1),
    ],
)
async def test_a_short_rate_limit_is_waited_out(home, site, use, headers, refusals, asked):
    (home.path / ".env").write_text(f"BRAVE_SEARCH_BASE_URL={site.url}\nBRAVE_SEARCH_API_KEY=k")
    answers = iter([*[(429, headers, b"")] * refusals, {"web": {"results": [HIT]}}])
    site.routes = {"/res/v1/web/search": lambda _: next(answers)}
    assert ("data" in await use("web_search", query="x"), len(site.requests)) == (asked > refusals, asked)


async def test_brave_is_paged_within_its_limits(home, site, use):
    def page(request):
        number = int(request.query["offset"])
        hits = [{"url": f"https://a.example/{number * 20 + at}", "title": "Q&amp;A"} for at in range(20)]
        return {"query": {"more_results_available": number < 1}, "web": {"results": hits}}

    (home.path / ".env").write_text(f"BRAVE_SEARCH_BASE_URL={site.url}\nBRAVE_SEARCH_API_KEY=k")
    site.routes = {"/res/v1/web/search": page}
    hits = (await use("web_search", query="x", limit=100))["data"]["web"]
    assert (len(hits), hits[0]["title"]) == (40, "Q&A")
    for query in ("word " * 51, "x" * 401):
        assert "Shorten the query" in (await use("web_search", query=query))["error"]
    assert len(site.requests) == 2


async def test_searxng_with_blocked_engines_is_not_taken_for_no_results(home, site, use):
    (home.path / ".env").write_text(f"SEARXNG_URL={site.url}")
    blocked = {"results": [], "unresponsive_engines": [["google", "Suspended: CAPTCHA"]]}
    answers = iter([blocked, blocked | {"results": [{"url": None}, HIT]}, (429, {}, b""), {"results": []}])
    site.routes = {"/search": lambda _: next(answers)}
    assert "google (Suspended: CAPTCHA)" in (await use("web_search", query="x"))["error"]
    assert [hit["url"] for hit in (await use("web_search", query="x"))["data"]["web"]] == [HIT["url"]]
    assert (await use("web_search", query="x"))["data"]["web"] == []


async def test_the_search_without_a_key_a_plugins_backend_and_a_wrong_name(home, use, monkeypatch):
    monkeypatch.setattr("ddgs.ddgs.DDGS.text", lambda _, query, max_results: [{"href": query, "body": max_results}])
    [hit] = (await use("web_search", query="q", limit=999))["data"]["web"]
    assert (hit["url"], hit["description"]) == ("q", "100")
    mine = {"mine": plugin(search_backends=lambda: {"mine": SearchBackend(lambda profile, query, limit: [HIT])})}
    assert (await use("web_search", mine, query="q"))["data"]["web"][0]["title"] == "T"
    for name, problem in (("Tavily", "hermes config set TAVILY_API_KEY"), ("bravo", "Did you mean brave")):
        home.configure(web={"backend": name})
        assert problem in (await use("web_search", query="q"))["error"]


async def test_an_image_is_asked_about_outside_the_conversation(home, site, model, use):
    (home.workspace / "a b.png").write_bytes(PNG)
    (home.workspace / "fake.png").write_text("KEY=1")
    site.routes = {"/i": (200, {}, PNG)}
    for source in ("a b.png", (home.workspace / "a b.png").as_uri(), f"{site.url}/i"):
        model.script("A square.")
        assert (await use("vision_analyze", image_url=source, question="What?"))["analysis"] == "A square."
        assert base64.b64decode(model.requests[-1].messages[0].images[0].base64) == PNG
    assert "no PNG" in (await use("vision_analyze", image_url="fake.png", question="?"))["error"]
    model.script(ProviderError("No images.", status=400))
    assert "auxiliary.vision" in (await use("vision_analyze", image_url="a b.png", question="?"))["error"]


async def test_an_answer_about_an_image_that_is_not_whole_says_so(home, model, use):
    (home.workspace / "a.png").write_bytes(PNG)
    model.script(Reply("The total is 1", finish="length"), Reply("No.", finish="refusal"), " ")
    cut, refused, empty = [await use("vision_analyze", image_url="a.png", question="Total?") for _ in range(3)]
    assert cut["analysis"] == "The total is 1" and "cut off" in cut["note"]
    assert "refused" in refused["error"] and "empty" in empty["error"]


@pytest.mark.usefixtures("in_process")
def test_an_image_is_made_changed_and_looked_at_by_the_vision_model(home, endpoint, site):
    made = {"data": [{"b64_json": base64.b64encode(PNG).decode()}]}
    site.routes = {"/images/generations": made, "/images/edits": {"data": [{"url": f"{site.url}/i"}]}}
    site.routes["/i"] = (200, {}, PNG)
    (home.path / ".env").write_text("OPENAI_API_KEY=sk-for-openai-only\n")
    home.configure(image_gen={"base_url": site.url}, auxiliary={"vision": {"model": "eyes"}})
    endpoint.script(call("image_generate", prompt="a cat", aspect_ratio="square"))
    endpoint.script(call("image_generate", prompt="a hat", image_url="generated/image.png"))
    endpoint.script(call("vision_analyze", image_url="generated/image-2.png", question="Hat?"), "Yes.", "Done.")
    assert home.run("-z", "go").stdout == "Done.\n"
    asked = {"model": "gpt-image-2.6-flare", "prompt": "a cat", "size": "1024x1024"}
    assert json.loads(site.requests[0].body) == asked
    assert PNG in site.requests[1].body and not site.requests[0].headers["Authorization"]
    assert endpoint.requests[-2]["model"] == "eyes" and endpoint.results[-1]["analysis"] == "Yes."
