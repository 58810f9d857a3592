//! Types inferred from values, and values in other spellings.

use crate::fixture::{Fixture, loaded, refused};

/// A file whose column `v` has these values.
fn file(values: &[&str], delimiter: char) -> String {
    let rows = values.iter().enumerate().map(|(at, value)| format!("{at}{delimiter}\"{value}\"\n"));
    format!("n{delimiter}v\n{}", String::from_iter(rows))
}

async fn check(values: &[&str], flags: &str, ty: &str, expected: &[&str]) {
    let table = loaded(file(values, ','), flags).await;
    let column: Vec<_> = table.iter().map(|line| line.split_once('|').unwrap().1).collect();
    assert_eq!((column[0], &column[1..]), (format!("v {ty}").as_str(), expected), "{values:?}");
}

#[tokio::test]
async fn numbers_keep_their_digits() {
    let long = "1".repeat(39);
    for (values, ty, expected) in [
        (
            &["-9223372036854775808", "+5", " 0 "][..],
            "BIGINT",
            &["-9223372036854775808", "5", "0"][..],
        ),
        (&["9223372036854775808", "1"], "DECIMAL(38, 0)", &["9223372036854775808", "1"]),
        (&["9007199254740993", "0.5"], "DECIMAL(38, 1)", &["9007199254740993.0", "0.5"]),
        (&["99999999999999.99"], "DECIMAL(38, 2)", &["99999999999999.99"]),
        (&[&long], "TEXT", &[&long]),
        (&["007", "12"], "TEXT", &["007", "12"]),
        (
            &["10.357019999999999", "1e3", ".5", "-inf"],
            "DOUBLE",
            &["10.357019999999999", "1000.0", "0.5", "-inf"],
        ),
        (&["1.234"], "DOUBLE", &["1.234"]),
        (&["1,234.5", "−2", "12,34,567"], "DOUBLE", &["1234.5", "-2.0", "1234567.0"]),
        (&["1,234,567", "1,000", "1'000"], "BIGINT", &["1234567", "1000", "1000"]),
        (&["1,5", "1.234", "1\u{a0}000,25"], "DOUBLE", &["1.5", "1234.0", "1000.25"]),
        (&["1,2,3", "4"], "TEXT", &["1,2,3", "4"]),
        (&["TRUE", "False", ""], "BOOLEAN", &["true", "false", "NULL"]),
        (&["NA", "US"], "TEXT", &["NA", "US"]),
    ] {
        check(values, "", ty, expected).await;
    }
}

#[tokio::test]
async fn dates_and_times_are_read_in_their_usual_spellings() {
    let spellings = [
        "2024/2/1",
        "2024.02.01",
        "1 Feb 2024",
        "01-FEB-24",
        "Feb. 1, 2024",
        "Thursday, February 1st 2024",
    ];
    check(&spellings, "", "DATE", &["2024-02-01"; 6]).await;
    for (values, ty, expected) in [
        (&["01/02/2024", "13/02/2024"][..], "DATE", &["2024-02-01", "2024-02-13"][..]),
        (&["1/2/2024", "1/13/2024"], "DATE", &["2024-01-02", "2024-01-13"]),
        (&["2024-02-29", "2023-02-29"], "TEXT", &["2024-02-29", "2023-02-29"]),
        (
            &["2024-01-31", "2024-01-31 23:59:59.001"],
            "TIMESTAMP",
            &["2024-01-31T00:00:00", "2024-01-31T23:59:59.001"],
        ),
        (
            &["1/31/2024 12:05 AM", "1/31/2024, 12:05:09 pm"],
            "TIMESTAMP",
            &["2024-01-31T00:05:00", "2024-01-31T12:05:09"],
        ),
        (
            &[
                "2024-01-31T10:00:00Z",
                "2024-01-31 15:30+05:30",
                "2024-01-31 02:00:00 -0800",
                "2024-01-31 10:00:00 UTC",
            ],
            "TIMESTAMPTZ",
            &["2024-01-31T10:00:00Z"; 4],
        ),
        (&["9:30", "23:59:59.5"], "TIME", &["09:30:00", "23:59:59.500"]),
    ] {
        check(values, "", ty, expected).await;
    }
}

#[tokio::test]
async fn a_doubtful_value_names_the_option_that_settles_it() {
    for (values, flag, ty, expected) in [
        (&["1", "NA"][..], "--null NA", "BIGINT", &["1", "NULL"][..]),
        (&["1.5", "NaN"], "--null NaN", "DOUBLE", &["1.5", "NULL"]),
        (&["2024-01-31", "n/a"], "--null n/a", "DATE", &["2024-01-31", "NULL"]),
        (&["1", "1,234"], "--decimal-mark point", "BIGINT", &["1", "1234"]),
        (&["1", "1,234"], "--decimal-mark comma", "DOUBLE", &["1.0", "1.234"]),
        (&["1", "192.168.100.200"], "--types v=TEXT", "TEXT", &["1", "192.168.100.200"]),
        (&["1.5", "1,5"], "--types v=TEXT", "TEXT", &["1.5", "1,5"]),
        (&["01/01/2024", "01/02/2024"], "--date-order mdy", "DATE", &["2024-01-01", "2024-01-02"]),
        (&["1969-01-01", "31.01.69"], "--date-order dmy", "DATE", &["1969-01-01", "1969-01-31"]),
        (&["01/13/2024", "13/01/2024"], "--types v=TEXT", "TEXT", &["01/13/2024", "13/01/2024"]),
        (
            &["2024-01-31 11:00+01", "2024-01-31 10:00"],
            "--types v=TIMESTAMPTZ",
            "TIMESTAMPTZ",
            &["2024-01-31T10:00:00Z"; 2],
        ),
    ] {
        refused(file(values, ','), "", &[&format!("line 3, column v: `{}`", values[1]), flag])
            .await;
        check(values, flag, ty, expected).await;
    }
    refused(file(&["1.234"], ';'), "", &["line 2", "--decimal-mark"]).await;
}

#[tokio::test]
async fn a_formatted_number_does_not_quietly_make_its_column_text() {
    for value in ["$1,200.50", "5,5 €", "12%", "(0.25)", "0.25-", "１２．５"] {
        refused(
            file(&["1", value], ','),
            "",
            &[&format!("line 3, column v: `{value}`"), "--types v=TEXT"],
        )
        .await;
    }
    check(&["(1)", "see below"], "", "TEXT", &["(1)", "see below"]).await;
}

#[tokio::test]
async fn one_column_settles_the_spelling_of_another() {
    let table = loaded("a;b;c;d\n1.234;0,5;01.02.2024;13.02.2024\n", "").await;
    assert_eq!(table[1], "1234|0.5|2024-02-01|2024-02-13");
}

#[tokio::test]
async fn declared_types_convert_without_loss_or_refuse() {
    check(&["007", "3.0", "1e3"], "--types V=INTEGER", "INTEGER", &["7", "3", "1000"]).await;
    check(
        &["12.5", "-0.010"],
        "--types n=BIGINT,v=DECIMAL(5,2)",
        "DECIMAL(5, 2)",
        &["12.50", "-0.01"],
    )
    .await;
    check(&["Yes", "0"], "--types v=BOOLEAN", "BOOLEAN", &["true", "false"]).await;
    check(&["20240131", "2024-01-31 00:00:00"], "--types v=DATE", "DATE", &["2024-01-31"; 2]).await;
    check(&["2020-01-01"], "--types v=TIMESTAMP", "TIMESTAMP", &["2020-01-01T00:00:00"]).await;
    check(&["1", "01"], "--types v=VARCHAR", "TEXT", &["1", "01"]).await;
    for (value, ty) in [
        ("1.5", "BIGINT"),
        ("2147483648", "INTEGER"),
        ("1.005", "DECIMAL(5,2)"),
        ("1000", "DECIMAL(5,2)"),
        ("1e39", "REAL"),
        ("1e999", "DOUBLE"),
        ("2024-01-31 10:00", "DATE"),
        ("2024-01-31 10:00Z", "TIMESTAMP"),
        ("maybe", "BOOLEAN"),
    ] {
        refused(
            file(&[value], ','),
            &format!("--types v={ty}"),
            &[&format!("line 2, column v: `{value}`")],
        )
        .await;
    }
    let odd_names = loaded("\"a, (b\",c=d\n1,2\n", "--types a, (b=DECIMAL(3,1), c=d=TEXT").await;
    assert_eq!(odd_names, ["a, (b DECIMAL(3, 1)|c=d TEXT", "1.0|2"]);
    refused("price\n1\n", "--types prise=DOUBLE", &["did you mean price?"]).await;
}

#[tokio::test]
async fn the_last_row_still_decides_a_type() {
    let text = format!("a,b\n{}0.5,x\n", "1,1\n".repeat(20_000));
    let fixture = Fixture::new().await;
    let notes = fixture.load(&[text], "").await.unwrap().notes;
    assert!(notes[0].ends_with("column b is text, because of `x` on line 20002"), "{notes:?}");
    let table = fixture.contents().await;
    assert_eq!(
        (table.len(), &table[..3]),
        (20_002, &["a DOUBLE|b TEXT", "0.5|x", "1.0|1"].map(String::from)[..])
    );
}
