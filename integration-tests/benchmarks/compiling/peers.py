"""MetricFlow and Cube, each compiling every shape with each of some values."""

# MetricFlow is installed only where the benchmarks run.
# mypy: disable-error-code="import-not-found"

import json
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlEngine
from metricflow.sql.render.duckdb_renderer import DuckDbSqlPlanRenderer
from metricflow_semantic_interfaces.parsing import dir_to_model
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

from .shapes import SHAPES

HERE = Path(__file__).parent

# For each shape: the `seconds` of each request, and the `sql` and any `parameters` of the last.
Compiled = dict[str, dict[str, Any]]


def metricflow(values: list[str]) -> Compiled:
    parse = dir_to_model.parse_yaml_file_paths_to_semantic_manifest
    manifest = parse([str(HERE / "metricflow.yaml")]).semantic_manifest
    client: Any = SimpleNamespace(
        sql_engine_type=SqlEngine.DUCKDB, sql_plan_renderer=DuckDbSqlPlanRenderer()
    )
    engine = MetricFlowEngine(SemanticManifestLookup(manifest), client)
    compiled: Compiled = {}
    for name, shape in SHAPES.items():
        seconds = []
        for value in values:
            start = time.perf_counter()
            request = MetricFlowQueryRequest.create(**shape.metricflow(value))
            sql = engine.explain(request).sql_statement.sql
            seconds.append(time.perf_counter() - start)
        compiled[name] = {"seconds": seconds, "sql": sql}
    return compiled


def cube(values: list[str], folder: Path) -> Compiled:
    queries = {name: list(map(shape.cube, values)) for name, shape in SHAPES.items()}
    output = folder / "cube.json"
    command: list[str | Path] = ["node", HERE / "cube.js", output]
    subprocess.run(command, input=json.dumps(queries), text=True, check=True)
    return dict(json.loads(output.read_text()))
