"""The page's own files. They are read once, so serving one never waits for the disk."""

from pathlib import Path

from starlette.responses import Response
from starlette.routing import Route

FOLDER = Path(__file__).with_name("page")
# Not from `mimetypes`: Windows may call a script plain text, and a browser then refuses to run it.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def page_routes() -> list[Route]:
    """`/`, `/docs`, and one route for each file under `/page/`."""
    files = {f"/page/{file.relative_to(FOLDER).as_posix()}": file for file in FOLDER.rglob("*")}
    files["/"], files["/docs"] = files.pop("/page/index.html"), files.pop("/page/docs.html")
    return [
        Route(path, Response(file.read_bytes(), 200, HEADERS, MEDIA_TYPES[file.suffix]), methods=["GET"])
        for path, file in files.items()
        if file.suffix in MEDIA_TYPES
    ]
