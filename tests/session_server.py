"""Runs an export as TF Serving does, in a session, behind its REST rules.

It imports nothing of the project: `python session_server.py EXPORT_VERSION_FOLDER PORT`.
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401

MODEL_NAME = "reader"


def predict(session, signatures, request):
    name = request.get("signature_name", "serving_default")
    if name not in signatures:
        raise ValueError(f'Serving signature name: "{name}" not found in signature def')
    signature = signatures[name]
    rows = request.get("instances")
    columns = (
        request["inputs"] if rows is None else {key: [row[key] for row in rows] for key in rows[0]}
    )
    if set(columns) != set(signature.inputs):
        raise ValueError("input size does not match signature")
    feeds = {
        signature.inputs[key].name: [
            base64.b64decode(v["b64"]) if isinstance(v, dict) else v for v in values
        ]
        for key, values in columns.items()
    }
    arrays = session.run({key: tensor.name for key, tensor in signature.outputs.items()}, feeds)
    if {len(array) for array in arrays.values()} != {len(columns["passage"])}:
        raise ValueError("Batched output tensor's 0th dimension does not equal the batch size")
    decode = np.vectorize(bytes.decode, otypes=[object])
    outputs = {key: (decode(a) if a.dtype == object else a).tolist() for key, a in arrays.items()}
    if rows is None:
        return {"outputs": outputs}
    return {
        "predictions": [{key: outputs[key][row] for key in outputs} for row in range(len(rows))]
    }


def serve(folder, port):
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"model_version_status": [{"state": "AVAILABLE"}]})

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path != f"/v1/models/{MODEL_NAME}:predict":
                return self.reply(404, {"error": f"Servable not found for request: {self.path}"})
            try:
                return self.reply(200, predict(session, signatures, json.loads(body)))
            except (ValueError, KeyError, tf.errors.OpError) as error:
                return self.reply(400, {"error": str(error)})

        def reply(self, status, content):
            body = json.dumps(content).encode()  # Like the real server, it would write NaN bare.
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
