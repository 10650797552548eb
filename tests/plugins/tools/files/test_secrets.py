import json

import pytest

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture(autouse=True)
def known_key(home):
    (home.path / ".env").write_text(f"SOME_API_KEY={KEY}\n")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "f", "content": "key=[secret]\nport=2\n"}),
        ("patch", {"path": "f", "old_string": "key=[secret]\nport=1", "new_string": "key=[secret]\nport=2"}),
        ("patch", {"patch": "*** Delete File: f\n*** Add File: f\n+key=[secret]\n+port=2"}),
    ],
)
async def test_a_mask_is_never_written_over_its_secret(use, put, tool, arguments):
    path = put("f", before := f"key={KEY}\nport=1\n")
    assert (await use("read_file", path="f"))["content"] == "1|key=[secret]\n2|port=1"
    assert "[secret]" in (await use(tool, **arguments))["error"]
    assert path.read_text() == before


async def test_a_literal_mask_elsewhere_is_no_excuse(use, put):
    put("f", f"# shown as [secret]\nkey={KEY}\n")
    assert "real secret" in (await use("write_file", path="f", content="key=[secret]\n"))["error"]


async def test_text_around_a_secret_can_be_edited_and_the_word_can_be_written(use, put):
    path = put("f", f"key={KEY}\nport=1\n")
    put("ini", "[secret]\n")
    await use("read_file", path="ini")
    assert "error" not in await use("write_file", path="g", content="[secret]")
    await use("patch", path="f", old_string="port=1", new_string="# [secret]")
    assert path.read_text() == f"key={KEY}\n# [secret]\n"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "copy", "content": "key=[secret]\n"}),
        ("patch", {"patch": "*** Add File: copy\n+key=[secret]"}),
        ("patch", {"path": "other", "old_string": "a", "new_string": "key=[secret]"}),
        ("terminal", {"command": "cat > copy <<END\nkey=[secret]\nEND"}),
        ("execute_code", {"code": "open('copy', 'w').write('key=[secret]')"}),
        ("memory", {"action": "add", "target": "memory", "content": "The key is [secret]"}),
    ],
)
async def test_a_mask_that_was_shown_reaches_no_file(home, use, put, open_session, session, tool, arguments):
    put("f", f"key={KEY}\n")
    put("other", "a")
    await use("read_file", path="f")
    resumed = await open_session(resume=session.id)
    assert "stands for a hidden value" in (await resumed.call_tool(tool, arguments)).content
    files = [*home.workspace.iterdir(), *home.path.glob("memories/*")]
    assert not [path for path in files if "[secret]" in path.read_text()]
    assert (await use("terminal", command="grep -cF '[secret]' f"))["output"].strip() == "0"


@pytest.mark.parametrize(
    ("variable", "text", "shown"),
    [
        ("POSTGRES_PASSWORD=postgres", "import postgresql  # docker run postgres", None),
        ("POSTGRES_PASSWORD=postgres", "POSTGRES_USER: postgres, password: 'postgres'", "password: '[secret]'"),
        ("POSTGRES_PASSWORD=postgres", "postgres://postgres:postgres@db/postgres", "//postgres:[secret]@db/postgres"),
        ("SORT_KEY=created_at", 'SORT_KEY = "created_at"', None),
        ("LAYOUT_KEY=sidebar_left", "LAYOUT_KEY=sidebar_left", None),
        ("SECRET_KEY=development", "For development only.", None),
        ("DB_PASSWORD=password", "Type your password, then def check(password):", None),
        ("DB_PASSWORD=password", "connect(password=password)", None),
        ("SONAR_PROJECT_KEY=my-project", "cd my-project", None),
        ("S3_KEY=uploads/report.csv", "open('uploads/report.csv')", None),
        ("ID_KEY=customerId", "row.customerId", None),
        ("STORAGE_KEY=todos_v2", "load('todos_v2')", None),
        ("PRIMARY_KEY=customer_id", "customer_id", None),
        ("COSMOS_PRIMARY_KEY=C2y6yDjf5R+ob0N8A7Cgv30VRD==", "is C2y6yDjf5R+ob0N8A7Cgv30VRD==", "is [secret]"),
        ("PAGER_ROUTING_KEY=R0a1b2c3d4e5f60718293a4b", "is R0a1b2c3d4e5f60718293a4b", "is [secret]"),
        ("LLM_KEY=sk-local-one", "is sk-local-one", "is [secret]"),
        ("DB_PASSWORD=blue-tiger-moon", "is blue-tiger-moon", "is [secret]"),
        ("DB_PASSWORD=sunshine", "login --password sunshine", "--password [secret]"),
        ("DB_PASSWORD=sunshine", "'password' => 'sunshine'", "=> '[secret]'"),
        ("DB_PASSWORD=sunshine", "My password: sunshine.", "password: [secret]."),
        ("SSH_KEY=/home/me/.ssh/id_rsa", "ssh -i /home/me/.ssh/id_rsa", None),
        ("OPENAI_API_KEY=lm-studio", "Start lm-studio.", None),
        ("MAIL_PASSWORD=qwkzhtrpmvbnxsdf", "login me qwkzhtrpmvbnxsdf", "me [secret]"),
        ("DB_PASSWORD=correct-horse-battery", "-pcorrect-horse-battery", "-p[secret]"),
        ("PGPASSWORD=Tr0ub4dor&3", "it is Tr0ub4dor&3", "is [secret]"),
    ],
)
async def test_ordinary_words_stay_and_secrets_go(home, open_session, put, variable, text, shown):
    (home.path / ".env").write_text(variable)
    put("f", text)
    content = json.loads((await (await open_session()).call_tool("read_file", {"path": "f"})).content)["content"]
    assert content.endswith(shown or f"|{text}") and content.count("[secret]") == bool(shown)


@pytest.mark.parametrize("width", [285, 485, 1985])
async def test_a_cut_never_shows_part_of_a_secret(use, put, width):
    put("f", f"a {'x' * width}{KEY}{'y' * 600}\nb\n")
    results = [
        await use("read_file", path="f"),
        await use("read_file", path="f", column=width + 4),
        await use("search_files", pattern="a "),
        await use("search_files", pattern="y"),
        await use("patch", path="f", old_string="a z", new_string="c"),
        await use("patch", path="f", old_string="\nb", new_string="\nc"),
    ]
    assert not [result for result in results if KEY[1:9] in str(result)]


async def test_a_search_sees_the_mask_and_not_the_secret(use, put):
    put("f", f"key={KEY}\n")
    assert (await use("search_files", pattern="key=sk-t"))["total_count"] == 0
    assert (await use("search_files", pattern="key="))["matches"][0]["content"] == "key=[secret]"
