"""TF Serving's REST addresses, for one model with one version."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from reader_core.reader import Reader
from reader_core.web import protocol
from reader_core.web.batching import Batcher
from reader_core.web.limits import Limits, Refusal
from reader_core.web.messages import Bodies, json_object, json_reply

MODEL_NAME = "reader"
MODEL_PATH = f"/v1/models/{MODEL_NAME}"
_VERSION = 1


def rest_routes(reader: Reader, batcher: Batcher, bodies: Bodies, limits: Limits) -> list[Route]:
    async def predict(request: Request) -> Response:
        _check_servable(request)
        async with bodies.hold(request, limits.request_bytes) as body:
            asked = protocol.read_request(json_object(body), reader, limits.request_questions)
            return json_reply(protocol.write_reply(asked, await batcher.predict(asked.questions)))

    async def status(request: Request) -> Response:
        _check_servable(request)
        version = {
            "version": str(_VERSION),
            "state": "AVAILABLE",
            "status": {"error_code": "OK", "error_message": ""},
        }
        return json_reply({"model_version_status": [version]})

    async def metadata(request: Request) -> Response:
        _check_servable(request)
        spec = {"name": MODEL_NAME, "signature_name": "", "version": str(_VERSION)}
        signatures = {"signature_def": protocol.signature_definitions(reader)}
        return json_reply({"model_spec": spec, "metadata": {"signature_def": signatures}})

    return [
        route
        for version in ("", "/versions/{version}", "/labels/{label}")
        for route in (
            Route(f"/v1/models/{{name}}{version}:predict", predict, methods=["POST"]),
            Route(f"/v1/models/{{name}}{version}/metadata", metadata),
            Route(f"/v1/models/{{name}}{version}", status),
        )
    ]


def _check_servable(request: Request) -> None:
    if request.path_params not in (
        {"name": MODEL_NAME},
        {"name": MODEL_NAME, "version": str(_VERSION)},
    ):
        raise Refusal(404, f"Servable not found: there is only {MODEL_PATH}/versions/{_VERSION}")
