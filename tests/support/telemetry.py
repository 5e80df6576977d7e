"""Real OpenTelemetry providers that keep what they are given. A process sets them once, so these are swapped in."""

import sys

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

_PRINTING_EVERYTHING = """
import logging, sys
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider, export as measures
from opentelemetry.sdk.trace import TracerProvider, export as spans
from callward.cli import main

logging.basicConfig(level="DEBUG")
printing = {"out": sys.stderr, "formatter": lambda data: data.to_json(indent=None) + "\\n"}
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(spans.SimpleSpanProcessor(spans.ConsoleSpanExporter(**printing)))
reader = measures.PeriodicExportingMetricReader(measures.ConsoleMetricExporter(**printing), float("inf"))
metrics.set_meter_provider(MeterProvider([reader]))
try:
    main()
finally:
    reader.collect()
"""
TRACED_CALLWARD = [sys.executable, "-c", _PRINTING_EVERYTHING]
"""The `callward` command, with every log line, span and metric on stderr."""


class Telemetry:
    def __init__(self):
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracing = TracerProvider(shutdown_on_exit=False)
        self.tracing.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.metering = MeterProvider([self._reader], shutdown_on_exit=False)
        self.tracer = self.tracing.get_tracer("tests")

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    def points(self, name):
        scopes = self._reader.get_metrics_data().resource_metrics[0].scope_metrics
        return [
            point for scope in scopes for one in scope.metrics if one.name == name for point in one.data.data_points
        ]

    def as_text(self):
        measured = self._reader.get_metrics_data()
        return "\n".join([*(span.to_json() for span in self.spans), measured.to_json() if measured else ""])


@pytest.fixture
def telemetry(monkeypatch):
    kept = Telemetry()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", kept.tracing)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", kept.metering)
    sys.modules.pop("callward.runtime.telemetry", None)
    yield kept
    sys.modules.pop("callward.runtime.telemetry", None)
