//! Several files, existing tables and the modes.

use std::sync::{Arc, Mutex};

use noctua_load::{Progress, Stage, load};

use crate::fixture::{Fixture, options, table};

#[tokio::test]
async fn files_share_one_commit_and_the_widest_types() {
    let fixture = Fixture::new().await;
    let files = ["a,b,c\n1,2024-01-31,\n", "C;B;A\nx;2024-01-31 10:00;2,5\n"];
    assert_eq!(fixture.load(&files, "").await.unwrap().rows, 2);
    let expected = [
        "a DOUBLE|b TIMESTAMP|c TEXT",
        "1.0|2024-01-31T00:00:00|NULL",
        "2.5|2024-01-31T10:00:00|x",
    ];
    assert_eq!(fixture.contents().await, expected);

    let pin = fixture.lake.pin(&table()).await.unwrap();
    assert_eq!(fixture.lake.open_pin(&pin).await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn files_that_disagree_are_refused() {
    let fixture = Fixture::new().await;
    fixture
        .refuses(
            &["a,b\n1,2\n", "a,c\n1,2\n"],
            "",
            &["file2", "lacks the column b and has the extra column c"],
        )
        .await;
    fixture
        .refuses(&["a\n1\n", "a\ntrue\n"], "", &["file2, column a", "BOOLEAN here but BIGINT"])
        .await;
    fixture
        .refuses(&["a\n0.5\n", "a\n9007199254740993\n"], "", &["file2, line 2", "without loss"])
        .await;

    let file = fixture.save(&["a\n1\n"]).remove(0);
    for (other, words) in
        [(file.clone(), "named twice"), (file.with_file_name("absent"), "absent: cannot be read")]
    {
        let error = load(&fixture.lake, &table(), &[file.clone(), other], &options(""), |_| {})
            .await
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn an_append_takes_the_tables_columns() {
    let fixture = Fixture::new().await;
    fixture.load(&["n,code,at\n1,007,2024-01-31T10:00Z\n"], "").await.unwrap();
    fixture.load(&["AT,N,Code\n,2.0,12\n"], "").await.unwrap();
    assert_eq!(
        fixture.contents().await,
        ["n BIGINT|code TEXT|at TIMESTAMPTZ", "1|007|2024-01-31T10:00:00Z", "2|12|NULL"]
    );

    let late = format!("n,code,at\n{}2.5,x,\n", "1,x,\n".repeat(10_000));
    for (text, flags, words) in [
        (late.as_str(), "", &["line 10002, column n: `2.5`", "--mode replace"][..]),
        ("n,code,at\nNA,x,\n", "", &["line 2, column n", "--null NA"]),
        ("n,code,at\n01,x,\n", "", &["leading zeros", "--types n=BIGINT"]),
        ("n,code,at\n1,x,2024-01-31 10:00\n", "", &["no time zone", "--types at=TIMESTAMPTZ"]),
        ("n,kode\n1,x\n", "", &["lacks the columns code, at and has the extra column kode"]),
        ("n,code,at\n1,x,\n", "--types n=TEXT", &["is BIGINT, not TEXT"]),
        ("n,code,at\n1,x,\n", "--partition-by n", &["it is not partitioned"]),
    ] {
        fixture.refuses(&[text], flags, words).await;
    }
}

#[tokio::test]
async fn replace_keeps_types_and_takes_the_files_columns() {
    let fixture = Fixture::new().await;
    fixture.load(&["price,old,n\n0.5,x,1\n"], "").await.unwrap();
    let loaded = fixture
        .load(&["price,new,n\n2,true,1.5\n"], "--mode replace --types n=DOUBLE")
        .await
        .unwrap();
    assert_eq!(fixture.contents().await, ["price DOUBLE|new BOOLEAN|n DOUBLE", "2.0|true|1.5"]);
    assert_eq!(loaded.removed_rows, 1);
    assert_eq!(
        loaded.notes,
        ["the columns changed: shop.sales now lacks the column old and has the extra column new"]
    );
}

#[tokio::test]
async fn replace_partitions_leaves_the_others() {
    let fixture = Fixture::new().await;
    let flags = "--partition-by month(day) --mode replace-partitions";
    fixture.load(&["n,day\n1,2024-01-31\n2,2024-02-01\n"], flags).await.unwrap();
    fixture.load(&["n,day\n3,2024-02-29\n"], flags).await.unwrap();
    assert_eq!(fixture.contents().await[1..], ["1|2024-01-31", "3|2024-02-29"]);
}

#[tokio::test]
async fn progress_reaches_the_end_of_each_stage() {
    let fixture = Fixture::new().await;
    let reports = Arc::new(Mutex::new(Vec::new()));
    let seen = reports.clone();
    let files = fixture.save(&["a\n1\n", "a\n22\n"]);
    load(&fixture.lake, &table(), &files, &options(""), move |progress| {
        seen.lock().unwrap().push(progress)
    })
    .await
    .unwrap();

    let mut reports = reports.lock().unwrap().clone();
    reports.dedup();
    let expected =
        [(Stage::Scanning, 4), (Stage::Scanning, 9), (Stage::Loading, 4), (Stage::Loading, 9)];
    assert_eq!(reports, expected.map(|(stage, done)| Progress { stage, done, total: 9 }));
}
