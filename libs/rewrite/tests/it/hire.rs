//! The model of `integration-tests/queries`, and its tables' columns. The fuzz target uses it too.

use noctua_model::{Model, ModelFile};
use noctua_sql::{Column, Schemas, TableSchema};
use noctua_time::Moment;

/// Ends in a list of metrics, which a test can add to.
pub(crate) const HIRE: &str = include_str!("../../../../integration-tests/queries/model/hire.yaml");
const TIME: &str = include_str!("../../../../integration-tests/queries/model/time.yaml");
const DATASETS: &str = include_str!("../../../../integration-tests/queries/model/datasets.yaml");

/// 2024-03-15 12:00 UTC.
pub(crate) const NOW: Moment = Moment(1_710_504_000_000_000);

/// [`HIRE`], with its metrics of time and its datasets.
pub(crate) fn whole() -> String {
    [HIRE, TIME, DATASETS].join("---\n")
}

pub(crate) fn model(yaml: &str) -> Model {
    let reading = noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: yaml.into() }]);
    assert_eq!(reading.faults, []);
    reading.model
}

pub(crate) fn schemas() -> Schemas {
    let tables = [
        "trips: id bigint, started_at timestamptz, bike_id bigint, start_id bigint, finish_id bigint, \
         city text, plan_code bigint, Minutes bigint, fare double, kind text, year bigint",
        "repairs: done_on date, bike_id bigint, station_id bigint, kind text, part text, paint text, cost double",
        "stations: id bigint, name text, docks bigint, city text",
        "cities: code text, country text",
        "bikes: id bigint, year bigint, colour text",
        "motors: bike_id bigint, watts bigint",
        "plans: city text, code bigint, tier text",
        "counts: counted_on date, station_id bigint, zone text, bikes bigint",
        "pings: id bigint, pinged_at timestamptz, rung_at timestamp",
        "depots: bike_id bigint, since timestamptz, until timestamptz, depot text",
        "leases: bike_id bigint, since date, until date, lessee text",
        "fiscal: day date, period text, quarter text",
    ];
    let column = |text: &str| {
        let (name, ty) = text.split_once(' ').unwrap();
        Column { name: name.into(), ty: ty.parse().unwrap() }
    };
    let table = |text: &str| {
        let (name, columns) = text.split_once(": ").unwrap();
        let schema = TableSchema { columns: columns.split(", ").map(column).collect() };
        (format!("hire.{name}").parse().unwrap(), schema)
    };
    tables.into_iter().map(table).collect()
}
