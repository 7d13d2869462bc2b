"""The page's files. They are made once, and load nothing from anywhere else."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from data_utils.formats.fact_fields import COMMONSENSE_RELATIONS
from reader_core.explaining.report import templates
from reader_core.web.examples import facts_sheet, questions_sheet, read_examples
from reader_core.web.limits import Limits
from reader_core.web.models import Models

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def page_routes(models: Models, limits: Limits) -> list[Route]:
    reader, examples = models.reader, read_examples(models.reader)

    def render(name: str) -> str:
        return (
            templates("reader_core.web")
            .get_template(name)
            .render(
                reader=reader,
                takes_facts=models.takes_facts,
                has_own_facts=models.has_own_facts,
                relations=COMMONSENSE_RELATIONS,
                examples=[example._asdict() for example in examples],
                limits=limits,
            )
        )

    return [
        _file("/", "text/html", render("page.html")),
        _file("/page.css", "text/css", render("page.css")),
        _file("/page.js", "text/javascript", render("page.js")),
        _file("/example-questions.csv", "text/csv", questions_sheet(examples)),
        _file("/example-facts.csv", "text/csv", facts_sheet(examples, reader.takes_sentences)),
    ]


def _file(path: str, media_type: str, text: str) -> Route:
    async def send(request: Request) -> Response:
        return Response(text, headers={"Content-Security-Policy": _POLICY}, media_type=media_type)

    return Route(path, send)
