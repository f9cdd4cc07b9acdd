import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import machine
from pkutils.report.text import markdown_table

HERE = Path(__file__).parent
TOPICS = sorted(path.stem for path in HERE.glob("*.py") if "\ndef table(" in path.read_text(encoding="utf-8"))

for topic in sys.argv[1:] or TOPICS:
    text = f"{markdown_table(import_module(f'benchmarks.{topic}').table())}\n\n"
    text += f"Written by `python -m benchmarks {topic}` on {machine()}.\n"
    (HERE.parent / "book" / "measured" / f"{topic}.md").write_text(text, encoding="utf-8")
    print(text)
