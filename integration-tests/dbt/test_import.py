"""What `noctua import dbt` does to a project's files."""

import json


def model(project):
    return {
        path.name: path.read_text() for path in (project.folder / "model").iterdir()
    }


def without_balances(manifest, folder):
    content = json.loads(manifest.read_text())
    for key, name in [("semantic_models", "balances"), ("metrics", "credit")]:
        content[key] = [item for item in content[key] if item["name"] != name]
    (folder / "smaller.json").write_text(json.dumps(content))
    return folder / "smaller.json"


def test_it_names_what_it_leaves_out(empty, manifest):
    printed = empty.run("import", "dbt", manifest)
    assert "Imported 21 metrics and 5 semantic models." in printed
    assert printed.count("\n  ") == 1
    assert "saved query weekly_report" in printed


def test_it_replaces_and_removes_only_its_own_files(empty, manifest):
    empty.run("import", "dbt", manifest)
    own = "metrics:\n  - {name: twice, sql: 2 * AGG(revenue)}\n"
    (empty.folder / "model" / "mine.yaml").write_text(own)
    expected = model(empty)
    del expected["dbt_balances.yaml"]
    empty.run("import", "dbt", without_balances(manifest, empty.folder))
    assert model(empty) == expected


def test_it_keeps_an_edit_unless_forced(empty, manifest):
    empty.run("import", "dbt", manifest)
    imported = model(empty)
    with (empty.folder / "model" / "dbt_orders.yaml").open("a") as file:
        file.write("# Ask finance.\n")
    edited = model(empty)
    refused = empty.call("import", "dbt", without_balances(manifest, empty.folder))
    assert refused.returncode == 1
    assert "dbt_orders.yaml was edited" in refused.stderr
    assert model(empty) == edited
    empty.run("import", "dbt", manifest, "--force")
    assert model(empty) == imported


def test_it_does_not_break_a_model_that_works(empty, manifest):
    (empty.folder / "model").mkdir()
    own = "event_sources:\n  - {name: orders, table: old.orders, time: at_time}\n"
    (empty.folder / "model" / "mine.yaml").write_text(own)
    refused = empty.call("import", "dbt", manifest)
    assert refused.returncode == 1
    assert "already a source called `orders`" in refused.stderr
    assert model(empty) == {"mine.yaml": own}


def test_the_other_manifest_is_refused_with_the_right_ones_name(empty, manifest):
    refused = empty.call("import", "dbt", manifest.with_name("manifest.json"))
    assert refused.returncode == 1
    assert "target/semantic_manifest.json" in refused.stderr


def test_sql_and_flags_together_are_wrong_usage(empty):
    assert empty.call("query", "SELECT 1", "--metrics", "revenue").returncode == 2
