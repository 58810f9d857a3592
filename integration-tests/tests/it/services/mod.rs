//! The gateway, rewriter and source selector as separate processes, called over gRPC.

mod answers;
mod cluster;
mod deadlines;
mod errors;
mod keys;
mod reload;
mod serving;

use crate::project::Project;

const MODEL: &str = "\
event_sources:
  - name: orders
    table: shop.orders
    time: placed_at
    entities:
      customer: customer_id
dimension_sources:
  - name: customers
    table: shop.customers
    entity: customer
    key: id
    dimensions: {country: country}
metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: revenue, source: orders, sql: SUM(amount), description: Money taken, owner: finance}
";

const ORDERS: &str = "\
id,placed_at,customer_id,amount
1,2024-01-05T10:00:00Z,1,10
2,2024-01-20T11:30:00Z,2,20
3,2024-02-01T00:00:00Z,1,40
4,2024-02-11T23:59:59Z,3,80
5,2024-02-12T08:00:00Z,9,160
";

const CUSTOMERS: &str = "id,country\n1,FR\n2,FR\n3,JP\n";

const BY_COUNTRY: &str = "SELECT @customer.country, AGG(revenue) FROM magic.all ORDER BY 1";

/// Five orders, one of them from an unknown customer. Small enough to work answers out by hand.
fn shop() -> Project {
    let project = Project::new();
    project.write("model/shop.yaml", MODEL);
    project.load("shop.orders", ORDERS, &[]);
    project.load("shop.customers", CUSTOMERS, &[]);
    project
}

/// The shop, and a table `shop.numbers` whose `n` runs from 1 to `count`.
fn shop_with_numbers(count: usize) -> Project {
    let project = shop();
    let rows: String = (1..=count).map(|n| format!("{n}\n")).collect();
    project.load("shop.numbers", &format!("n\n{rows}"), &[]);
    project
}
