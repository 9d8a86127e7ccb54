"""Uses each package that docs/python.md lists as working."""

import io
import sqlite3
from datetime import datetime, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import bs4
import jinja2
import markdown
import pypdf
import requests
import yaml

import jobcell


@jobcell.handler("packages")
def use_each(url: str) -> dict[str, object]:
    pdf, writer = io.BytesIO(), pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.write(pdf)
    return {
        "jinja2": jinja2.Template("{{ text }}", autoescape=True).render(text="a<b"),
        "yaml": yaml.safe_load("a: [1]"),
        "markdown": markdown.markdown("# Hi", extensions=["tables"]),
        "bs4": bs4.BeautifulSoup("<p>x", "html.parser").get_text(),
        "pypdf": len(pypdf.PdfReader(pdf).pages),
        "requests": requests.get(url, timeout=60).text,
        "zoneinfo": datetime(2026, 7, 1, tzinfo=timezone.utc).astimezone(ZoneInfo("Europe/Paris")).isoformat(),
        "sqlite3": sqlite3.connect(":memory:").execute("select 1 + 1").fetchone()[0],
        "data": Path("data.txt").read_text(),
    }
