//! The rewriter through its public interface. That its SQL gives the right rows is tested in
//! `integration-tests`, on the same model.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod analysis;
mod errors;
mod steps;
mod validation;

use noctua_model::{Model, ModelFile};
use noctua_rewrite::{Physical, Request};
use noctua_sql::{Column, Dialect, Error, Schemas, TableSchema};
use noctua_time::Moment;

const HIRE: &str = include_str!("../../../../integration-tests/queries/model.yaml");

/// 2024-03-15 12:00 UTC.
const NOW: Moment = Moment(1_710_504_000_000_000);

fn model(yaml: &str) -> Model {
    let reading = noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: yaml.into() }]);
    assert_eq!(reading.faults, []);
    reading.model
}

fn schemas() -> Schemas {
    let tables = [
        "trips: id bigint, started_at timestamptz, bike_id bigint, start_id bigint, finish_id bigint, \
         city text, plan_code bigint, Minutes bigint, fare double, kind text, year bigint",
        "repairs: done_on date, bike_id bigint, station_id bigint, kind text, part text, paint text, cost double",
        "stations: id bigint, name text, docks bigint, city text",
        "cities: code text, country text",
        "bikes: id bigint, year bigint, colour text",
        "motors: bike_id bigint, watts bigint",
        "plans: city text, code bigint, tier text",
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

fn request<'a>(sql: &'a str, schemas: &'a Schemas) -> Request<'a> {
    Request { record_steps: true, ..Request::new(sql, schemas, NOW) }
}

fn bind(yaml: &str, sql: &str) -> Result<Physical, Error> {
    noctua_rewrite::bind(&model(yaml), &request(sql, &schemas()), Dialect::DataFusion)
}
