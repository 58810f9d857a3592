//! `noctua denormalize`, and automatic datasets in the other commands.

use serde_json::{Value, json};

use super::shop::{BY_PRODUCT, BY_TOWN, MODEL, Shop, column};

#[tokio::test]
async fn a_proposal_is_shown_built_used_measured_and_displaced() {
    let mut shop = Shop::new().await;
    let nothing = shop.project.run(&["denormalize"]).ok();
    assert_eq!(nothing, "There is no recent query that a dataset could have served.\n");
    // Commands that have ended count as a server's queries do.
    for sql in BY_TOWN.repeat(3) {
        shop.project.rows(sql);
    }

    let [proposal] = &shop.denormalize(&[])[..] else { panic!("not one proposal") };
    let groups = shop.totals(|sale| Some((sale.day, sale.channel, sale.town()))).len();
    assert_eq!((&proposal["action"], &proposal["grain"]), (&json!("build"), &json!("day")));
    assert_eq!(proposal["values"], json!(["sales.channel", "shop.town"]));
    assert_eq!((&proposal["rows"], &proposal["queries"]), (&json!(groups), &json!(6)));
    let shape = json!({"shape": "COUNT(*) by week filtered on sales.channel", "queries": 3});
    assert!(proposal["shapes"].as_array().unwrap().contains(&shape), "{proposal}");
    assert!(proposal["expected_saving"].as_f64().unwrap() > 0.7);
    assert_eq!((shop.datasets().len(), shop.tables()), (0, 0));

    let [built] = &shop.denormalize(&["--apply"])[..] else { panic!("not one dataset") };
    let (name, bytes) = (proposal["name"].as_str().unwrap(), built["bytes"].as_u64().unwrap());
    assert_eq!(
        (&built["action"], &built["name"], &built["rows"]),
        (&json!("built"), &json!(name), &json!(groups))
    );
    let error = proposal["bytes"].as_f64().unwrap() / bytes as f64;
    assert!((0.5..2.0).contains(&error), "{proposal} came to {bytes} bytes");
    assert_eq!(shop.source_of(shop.towns())["name"], name);

    let [kept] = &shop.denormalize(&["--apply"])[..] else { panic!("not one dataset") };
    assert_eq!((&kept["action"], &kept["served_queries"]), (&json!("kept"), &json!(1)));
    assert_eq!(kept["expected_saving"], built["expected_saving"]);
    assert!(
        kept["actual_bytes_saving"].as_f64().unwrap() > 0.5 && kept["actual_time_saving"].is_f64(),
        "{kept}"
    );
    assert!(shop.project.run(&["denormalize"]).ok().contains("% of the work; actual "));

    // Behind, it is completed with live events, and does not hold the watermark back.
    shop.sell(50, 100);
    let hybrid = shop.source_of(shop.towns());
    assert_eq!((&hybrid["name"], &hybrid["hybrid"]), (&json!(name), &json!(true)));
    let (sql, rows) = shop.towns();
    shop.source_of((&format!("{sql} SETTINGS watermark = true, source = '{name}'"), rows));
    assert!(shop.project.run(&["refresh"]).ok().starts_with(&format!("{name}: took in 50 ")));
    let [listed] = &shop.datasets()[..] else { panic!("not one dataset") };
    assert_eq!((&listed["automatic"], &listed["state"]), (&json!(true), &json!("fresh")));

    // With room for one, a rival that is a little better changes nothing, and a far better one does.
    let budget = format!("--budget={}B", listed["bytes"].as_u64().unwrap() + 1_000);
    shop.ask(&BY_PRODUCT, 5).await;
    assert_eq!(column(&shop.denormalize(&["--apply", &budget]), "action"), ["kept"]);
    shop.ask(&BY_PRODUCT, 35).await;
    let shifted = shop.denormalize(&["--apply", &budget]);
    let [first, .., last] = &shifted[..] else { panic!("nothing was displaced") };
    assert_eq!(
        (&first["action"], &last["action"], &last["name"]),
        (&json!("built"), &json!("retired"), &json!(name))
    );
    assert_eq!(shop.source_of(shop.products())["name"], first["name"]);
    assert_eq!(shop.source_of(shop.towns())["kind"], "live");
}

#[tokio::test]
async fn a_declared_dataset_is_neither_proposed_nor_touched() {
    let shop = Shop::new().await;
    let rollup = "rollups: [{name: d, source: sales, grain: day, dimensions: [product], metrics: [revenue]}]";
    shop.project.write("model/declared.yaml", rollup);
    shop.ask(&BY_PRODUCT, 6).await;
    shop.project.run(&["refresh"]).ok();
    let before = shop.datasets();
    for budget in ["--budget=1GB", "--budget=0"] {
        assert_eq!(shop.denormalize(&["--apply", budget]), [] as [Value; 0]);
    }
    assert_eq!(shop.datasets(), before);
    assert_eq!(shop.project.run(&["denormalize", "--budget", "10"]).status, Some(2));
}

#[tokio::test]
async fn a_dimension_set_serves_what_needs_events_and_follows_the_model() {
    let shop = Shop::new().await;
    shop.ask(&["SELECT shop__town, MEDIAN(amount) FROM magic.sales GROUP BY 1"], 9).await;
    let built = shop.denormalize(&["--apply"]);
    assert_eq!(column(&built, "kind"), ["dimension_set"]);

    let dear = shop.totals(|sale| (sale.amount > 990).then(|| sale.town()));
    let rows = |scale: u32| {
        dear.iter().map(|(town, (_, orders))| json!([town.map(|it| it * scale), orders])).collect()
    };
    let sql = "SELECT shop__town, COUNT(*) FROM magic.sales WHERE amount > 990 GROUP BY 1 ORDER BY 1 NULLS FIRST";
    assert_eq!(shop.source_of((sql, rows(1)))["name"], built[0]["name"]);

    shop.number_towns(3);
    assert_eq!(shop.source_of((sql, rows(3)))["kind"], "live");
    shop.project.run(&["refresh"]).ok();
    assert_eq!(shop.source_of((sql, rows(3)))["name"], built[0]["name"]);

    shop.project.write("model/shop.yaml", MODEL.replace("{town: town}", "{town: town * 2}"));
    assert_eq!(shop.source_of((sql, rows(6)))["kind"], "live");
    shop.project.run(&["refresh"]).ok();
    assert_eq!(shop.source_of((sql, rows(6)))["name"], built[0]["name"]);

    shop.project.write("model/shop.yaml", MODEL.replace("{town: town}", "{city: town}"));
    let retired = shop.denormalize(&["--apply"]);
    assert_eq!(column(&retired, "action"), ["retired"]);
    assert!(column(&retired, "reason")[0].starts_with("it no longer fits the model"));
    assert_eq!(shop.datasets().len(), 0);
}
