from tests.reference import FOLDER, PAGES, render

for name in PAGES:
    (FOLDER / f"{name}.md").write_text(render(name))
