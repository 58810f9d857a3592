//! Parquet files with the types that other tools write.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DurationSecondArray, Float64Array, Int64Array, ListArray, NullArray, RecordBatch,
    StringArray, StructArray, TimestampNanosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int8Type, IntervalUnit, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::fixture::{Fixture, loaded, refused};

fn file(array: ArrayRef) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("v", array)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn typed(value: &str, ty: &DataType) -> Vec<u8> {
    file(cast(&StringArray::from(vec![Some(value), None]), ty).unwrap())
}

#[tokio::test]
async fn each_type_is_stored_in_one_that_holds_it() {
    use DataType::*;
    for (ty, value, stored) in [
        (Int8, "-128", "INTEGER"),
        (UInt16, "65535", "INTEGER"),
        (UInt32, "4294967295", "BIGINT"),
        (UInt64, "18446744073709551615", "DECIMAL(20, 0)"),
        (Float32, "1.5", "REAL"),
        (Decimal128(9, 2), "-1234567.89", "DECIMAL(9, 2)"),
        (Decimal256(50, 1), "1.5", "DECIMAL(38, 1)"),
        (LargeUtf8, "A", "TEXT"),
        (Utf8View, "A", "TEXT"),
        (Dictionary(Int8.into(), Utf8.into()), "A", "TEXT"),
        (Date64, "2024-01-31", "DATE"),
        (Time32(TimeUnit::Millisecond), "10:00:00.500", "TIME"),
        (Time64(TimeUnit::Nanosecond), "10:00:00.000001", "TIME"),
        (Timestamp(TimeUnit::Millisecond, None), "2024-01-31T10:00:00.500", "TIMESTAMP"),
        (
            Timestamp(TimeUnit::Nanosecond, Some("Asia/Tokyo".into())),
            "2024-01-31T10:00:00Z",
            "TIMESTAMPTZ",
        ),
    ] {
        assert_eq!(
            loaded(typed(value, &ty), "").await,
            [&format!("v {stored}"), value, "NULL"],
            "{ty}"
        );
    }
    assert_eq!(loaded(file(Arc::new(NullArray::new(1))), "").await, ["v TEXT", "NULL"]);
}

#[tokio::test]
async fn nested_columns_are_loaded_and_appended_to() {
    let list: ArrayRef =
        Arc::new(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1), None])]));
    let nested = file(Arc::new(StructArray::try_from(vec![("items", list)]).unwrap()));
    let fixture = Fixture::new().await;
    for _ in 0..2 {
        fixture.load(&[&nested], "").await.unwrap();
    }
    assert_eq!(fixture.contents().await[1..], ["{items: [1, ]}"; 2]);
}

#[tokio::test]
async fn sparks_timestamps_and_duckdbs_uuids_are_read() {
    let schema = parse_message_type(
        "message m { required int96 at; required fixed_len_byte_array(16) id (UUID); }",
    );
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.unwrap().into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    // The Julian day of 9999-12-31.
    column
        .typed::<Int96Type>()
        .write_batch(&[Int96::from(vec![0, 0, 5_373_484])], None, None)
        .unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<FixedLenByteArrayType>()
        .write_batch(&[Vec::from_iter(0..16).into()], None, None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();

    let expected =
        ["at TIMESTAMPTZ|id TEXT", "9999-12-31T00:00:00Z|00010203-0405-0607-0809-0a0b0c0d0e0f"];
    assert_eq!(loaded(writer.into_inner().unwrap(), "").await, expected);
}

#[tokio::test]
async fn nanoseconds_are_cut_downwards_with_a_note() {
    let fixture = Fixture::new().await;
    let loaded = fixture
        .load(&[file(Arc::new(TimestampNanosecondArray::from(vec![-1])))], "")
        .await
        .unwrap();
    assert!(loaded.notes[0].contains("finer than a microsecond"));
    assert_eq!(fixture.contents().await[1], "1969-12-31T23:59:59.999999");
}

#[tokio::test]
async fn an_append_converts_only_without_loss() {
    let doubles = |values: &[f64]| file(Arc::new(Float64Array::from(values.to_vec())));
    let fixture = Fixture::new().await;
    fixture.load(&["v\n1\n"], "").await.unwrap();
    fixture.load(&[doubles(&[2.0, -0.0]), typed("3", &DataType::Int8)], "").await.unwrap();
    fixture.load(&[typed("4", &DataType::Utf8)], "--types v=BIGINT").await.unwrap();
    assert_eq!(fixture.contents().await, ["v BIGINT", "0", "1", "2", "3", "4", "NULL", "NULL"]);

    fixture
        .refuses(&[doubles(&[2.0, 2.5])], "", &["row 2, column v: `2.5` does not fit BIGINT"])
        .await;
    fixture.refuses(&[doubles(&[f64::NAN])], "", &["row 1, column v: `NaN`"]).await;
    fixture
        .refuses(&[typed("4", &DataType::Utf8)], "", &["TEXT in the file", "--types v=BIGINT"])
        .await;
    fixture
        .refuses(&[typed("true", &DataType::Boolean)], "", &["BOOLEAN in the file, not BIGINT"])
        .await;

    fixture.load(&["v\n0.5\n"], "--mode replace --types v=DOUBLE").await.unwrap();
    fixture
        .refuses(
            &[file(Arc::new(Int64Array::from(vec![(1 << 53) + 1])))],
            "",
            &["`9007199254740993`"],
        )
        .await;
}

#[tokio::test]
async fn what_cannot_be_loaded_is_named() {
    let durations = file(Arc::new(DurationSecondArray::from(vec![90])));
    refused(&durations, "", &["column v: a table cannot store Duration", "--types v=TEXT"]).await;
    assert_eq!(loaded(&durations, "--types v=TEXT").await, ["v TEXT", "PT90S"]);
    let intervals = typed("1 day", &DataType::Interval(IntervalUnit::DayTime));
    refused(intervals, "--types v=TEXT", &["column v: a table cannot store intervals"]).await;
    refused(&durations[..durations.len() - 4], "", &["is not a whole Parquet file"]).await;
}
