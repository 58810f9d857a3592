//! One table, as people and their programs save it.

use std::io::Write;

use crate::fixture::{Fixture, loaded, refused};

const CLEAN: &str = "id,name,day,price\n1,Zoë,2024-01-31,1234.5\n2,Al,2024-02-01,\n";
const TABLE: [&str; 3] = [
    "id BIGINT|name TEXT|day DATE|price DOUBLE",
    "1|Zoë|2024-01-31|1234.5",
    "2|Al|2024-02-01|NULL",
];

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn other_layouts_give_the_same_table() {
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n") + "\x1a",
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ";").replace("1234.5", "1.234,5"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replace('\n', "\n\n,,,\n  \n"),
        CLEAN.replace("id,name", " id ,\"name \""),
        CLEAN.replace("\n2", "\nid,name,day,price\n2"),
        format!("\"{}\"", CLEAN.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("\n\nSales report\n{CLEAN}"),
        format!("Sales,,,\nExported:,2024-03-01,,\n,,,\n{CLEAN}"),
        format!("Sales, by day\n\n{}", CLEAN.replace(',', ";")),
    ] {
        assert_eq!(loaded(&text, "").await, TABLE, "{text:?}");
    }
    assert_eq!(loaded(format!("\"The\" a,b,c,d\n{CLEAN}"), "--skip-lines 1").await, TABLE);
}

#[tokio::test]
async fn other_encodings_give_the_same_table() {
    let marked = format!("\u{feff}{CLEAN}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let (start, end) = CLEAN.split_at(20);
    for bytes in [
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        [gzipped(start), gzipped(end)].concat(),
    ] {
        assert_eq!(loaded(&bytes, "").await, TABLE);
    }

    let latin = encoding_rs::WINDOWS_1252.encode(CLEAN).0;
    refused(&latin, "", &["line 2: `Zo\\xeb` is not UTF-8", "--encoding windows-1252"]).await;
    assert_eq!(loaded(&latin, "--encoding windows-1252").await, TABLE);
}

#[tokio::test]
async fn quotes_tell_text_from_null() {
    let text =
        "n,text\n1,\n2,\"\"\n3,NA\n4,\"NA\"\n5,\"a,\"\"b\"\"\r\nc\"\n6, 5\" nail \n\"NA\",x\n";
    let expected = [
        "n BIGINT|text TEXT",
        "1|NULL",
        "2|",
        "3|NULL",
        "4|NA",
        "5|a,\"b\"\r\nc",
        "6| 5\" nail ",
        "NULL|x",
    ];
    assert_eq!(loaded(text, "--null NA").await, expected);
}

#[tokio::test]
async fn unusual_headers_are_understood() {
    assert_eq!(loaded(",a\n0,x\n1,y\n", "").await, ["column1 BIGINT|a TEXT", "0|x", "1|y"]);
    assert_eq!(loaded("name\nx\n\"\"\n\"y, z\"\n", "").await, ["name TEXT", "", "x", "y, z"]);
    assert_eq!(loaded("a,b\n", "--types a=DATE").await, ["a DATE|b TEXT"]);
    assert_eq!(
        loaded("land,2020\nfr,5\n", "--skip-lines 0").await,
        ["land TEXT|2020 BIGINT", "fr|5"]
    );
}

#[tokio::test]
async fn what_was_skipped_is_noted() {
    let text = format!("Sales report\n{CLEAN},,,\n");
    let notes = Fixture::new().await.load(&[text], "").await.unwrap().notes;
    assert!(
        notes[0].ends_with("file1: skipped the title `Sales report` above the header on line 2"),
        "{notes:?}"
    );
    assert!(notes[1].ends_with("file1: skipped 1 row with no values"), "{notes:?}");
}

#[tokio::test]
async fn doubtful_and_broken_files_are_refused_at_their_line() {
    for (text, words) in [
        ("", &["file1: has no header"][..]),
        ("a,A\n1,2\n", &["line 1", "two columns are called A"]),
        ("1,x\n2,y\n", &["line 1", "`1` looks like a value", "--skip-lines 0"]),
        ("name\nSmith, J\nDoe, A\n", &["line 1", "--skip-lines 1", "--delimiter"]),
        ("amount\n1,5\n2,5\n", &["line 1", "--delimiter"]),
        ("a,b;c\n1,2;3\n", &["line 1", "--delimiter ',' or --delimiter ';'"]),
        ("a,b\n\"x\ny\",2\n3\n4,5\n", &["line 4", "has 1 field, but the header has 2"]),
        ("a,b\n1,2\n3,4,5\n", &["line 3", "has 3 fields"]),
        ("a,b,c\n1,x,y\n2,Doe, J,\n", &["line 3", "has 4 fields, but line 2 has 3"]),
        ("a,b\r\n1,2\r\n3,\"open\r\n4,5\r\n", &["line 3", "never closed"]),
        ("a,b\n1,\"say \\\"hi\\\"\"\n", &["line 2", "after its closing quote"]),
        ("land,n\nfr,1\nde,2\nTotal,3\n", &["line 4", "`Total`", "--types land=TEXT"]),
        ("Sales, March\nid,n\n1,2\n3,4\n", &["line 2", "second header", "--skip-lines 1"]),
        ("name,mass\n,kg\nx,2\ny,4\n", &["line 2, column mass: `kg`", "second header"]),
        ("PK\x03\x04....", &["ZIP archive or a workbook"]),
        ("{\"a\": 1}\n", &["is JSON"]),
    ] {
        refused(text, "", words).await;
    }
    let whole = gzipped(CLEAN);
    refused(&whole[..whole.len() - 12], "", &["cannot be read"]).await;
}

#[tokio::test]
async fn records_survive_every_cut_between_reads() {
    // The reader takes 256 KiB at a time. The padding moves that cut through each byte of the next row.
    let row = "\"é\"\"\r\n\",2\r\n";
    for shift in 0..=row.len() {
        let padding = "x".repeat((256 << 10) - "a,b\r\n,1\r\n".len() - shift);
        let text = format!("a,b\r\n{padding},1\r\n{row}");
        assert_eq!(loaded(&text, "").await[2..], ["é\"\r\n|2"], "{shift}");
        refused(text + "z\r\n", "", &["line 5"]).await;
    }
}
