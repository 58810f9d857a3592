//! Reading model files, sound and faulty.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod faults;
mod forms;
mod kinds;

use noctua_model::{ModelFile, Reading};

const SHOP: &str = "\
event_sources:
  - name: orders
    owner: sales
    table: shop.orders
    time: placed_at
    entities:
      buyer: {entity: person, key: buyer_id}
    dimensions:
      channel: {sql: channel, description: Où l'on a acheté.}
dimension_sources:
  - name: people
    table: shop.people
    entity: person
    key: id
    entities:
      mentor: {entity: person, key: mentor_id}
    dimensions:
      country: country
metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: web_orders, sql: AGG(orders) FILTER (WHERE channel = 'web')}
";

fn read(content: impl Into<Vec<u8>>) -> Reading {
    noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: content.into() }])
}

#[test]
fn the_catalogue_follows_paths_round_a_cycle_once() {
    let catalogue = read(SHOP).model.catalogue();
    let names: Vec<_> = catalogue.dimensions.iter().map(|entry| entry.name.as_str()).collect();
    let expected = "buyer buyer__country buyer__mentor buyer__mentor__country buyer__mentor__mentor channel metric_time";
    assert_eq!(names.join(" "), expected);
    assert_eq!(catalogue.metrics[0].owner.as_deref(), Some("sales"));
    assert_eq!(catalogue.metrics[1].event_sources, ["orders"]);
}

#[test]
fn the_version_follows_the_files_but_not_their_order() {
    let file = |path: &str, text: &str| ModelFile { path: path.into(), content: text.into() };
    let version = |files: &[ModelFile]| noctua_model::read(files).model.version().to_owned();
    let (a, b) = (file("a.yaml", SHOP), file("b.yaml", ""));
    assert_eq!(version(&[a.clone(), b.clone()]), version(&[b, a.clone()]));
    assert_ne!(version(&[a]), version(&[file("a.yaml", &SHOP.replace("web", "app"))]));
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../../docs/model.schema.json");
    assert_eq!(
        published,
        noctua_model::json_schema(),
        "run `noctua schema > docs/model.schema.json`"
    );
}
