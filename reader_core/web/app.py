"""Puts the server's parts together."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from command_line.errors import UserError
from reader_core.inference.predictor import Predictor
from reader_core.web.access import Access, AccessMiddleware
from reader_core.web.ask_route import ask_route, warm_opening_example
from reader_core.web.batching import Batcher
from reader_core.web.limits import Limits, Refusal
from reader_core.web.messages import Bodies, refusal_reply
from reader_core.web.models import Models
from reader_core.web.page import page_routes
from reader_core.web.rest import rest_routes
from reader_core.web.sheet_routes import SheetRoutes
from reader_core.web.worker import Worker


def build_app(model: Predictor, access: Access, limits: Limits) -> Starlette:
    """Also warms the model up, since each of its graphs takes seconds to trace."""
    for count in (1, 2):
        model.predict([model.reader.example] * count)
    bodies, model_worker = Bodies(limits), Worker(limits.waiting_tasks)
    batcher = Batcher(model, model_worker, limits.waiting_questions)
    models = Models(model, limits.fact_models)
    warm_opening_example(models)
    files = page_routes(models, limits)
    return Starlette(
        routes=[
            *rest_routes(model.reader, batcher, bodies, limits),
            *files,
            ask_route(models, model_worker, bodies, limits),
            *SheetRoutes(models, model_worker, bodies, limits).routes(),
        ],
        middleware=[Middleware(AccessMiddleware, access, {route.path for route in files})],
        exception_handlers=dict.fromkeys((Refusal, UserError, HTTPException, Exception), _explain),
    )


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return refusal_reply(error)
        case UserError():
            return refusal_reply(Refusal(400, str(error)))
        case HTTPException():
            return refusal_reply(Refusal(error.status_code, error.detail))
    return refusal_reply(Refusal(500, "the server failed; its log says why"))
