"""OpenTelemetry's SDK and its OTLP JSON file exporter as a source of spans.

PLAN FILE   writes the spans of PLAN, in JSON, to FILE, and prints each one's ids by its name
"""

import json
import sys
from typing import Any

from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode, Tracer


def emit(tracer: Tracer, plan: dict[str, Any]) -> dict[str, dict[str, str]]:
    name, start = plan["name"], plan.get("start")
    with tracer.start_as_current_span(name, start_time=start) as span:
        span.set_attributes(plan["attributes"])
        if "error" in plan:
            span.record_exception(RuntimeError(plan["error"]))
            span.set_status(StatusCode.ERROR, plan["error"])
        own = span.get_span_context()
        ids = {name: {"trace": f"{own.trace_id:032x}", "span": f"{own.span_id:016x}"}}
        for child in plan.get("children", []):
            ids |= emit(tracer, child)
        return ids


def main() -> None:
    plan, path = json.loads(sys.argv[1]), sys.argv[2]
    provider = TracerProvider(resource=Resource.create(plan["resource"]))
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(path)))
    tracer = provider.get_tracer("interop", schema_url=plan["schema_url"])
    ids: dict[str, dict[str, str]] = {}
    for root in plan["traces"]:
        ids |= emit(tracer, root)
        provider.force_flush()
    provider.shutdown()
    print(json.dumps(ids))


if __name__ == "__main__":
    main()
