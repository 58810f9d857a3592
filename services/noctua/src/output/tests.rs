use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Int32Type, IntervalMonthDayNano};
use serde_json::json;

use super::table::PAGE_ROWS;
use super::*;

/// Writes one column named `v`, and ends it whole or not.
fn write(format: Format, values: impl Array + 'static, whole: bool) -> String {
    let batch = RecordBatch::try_from_iter([("v", Arc::new(values) as ArrayRef)]).unwrap();
    let mut out = Vec::new();
    let mut writer = format.writer(vec!["v".to_owned()], &mut out);
    for row in rows(&batch).unwrap() {
        writer.row(row).unwrap();
    }
    if whole {
        writer.finish(Map::new()).unwrap();
    } else {
        drop(writer);
    }
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn check_json(values: impl Array + 'static, expected: &[&str]) {
    let text = write(Format::Json, values, true);
    serde_json::from_str::<Value>(&text).unwrap();
    let rows = text.lines().filter_map(|line| line.trim_end_matches(',').strip_prefix("  ["));
    let values: Vec<_> = rows.map(|row| row.strip_suffix(']').unwrap()).collect();
    assert_eq!(values, expected);
}

#[test]
fn json_keeps_every_digit() {
    check_json(Int64Array::from(vec![Some(i64::MAX), None]), &["9223372036854775807", "null"]);
    let decimals = Decimal128Array::from(vec![123456789012345678901234567890, -5]);
    check_json(
        decimals.with_precision_and_scale(38, 2).unwrap(),
        &["1234567890123456789012345678.90", "-0.05"],
    );
    let hundreds = Decimal128Array::from(vec![0, 7]).with_precision_and_scale(5, -2).unwrap();
    check_json(hundreds, &["0", "700"]);
}

#[test]
fn json_names_the_floats_that_it_has_no_number_for() {
    let floats = vec![0.1 + 0.2, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    check_json(
        Float64Array::from(floats),
        &["0.30000000000000004", "1e300", r#""NaN""#, r#""Infinity""#, r#""-Infinity""#],
    );
}

#[test]
fn times_are_iso_8601_and_instants_have_an_offset() {
    let times = || TimestampMicrosecondArray::from(vec![86_400_500_000]);
    check_json(times(), &[r#""1970-01-02T00:00:00.500""#]);
    check_json(times().with_timezone("UTC"), &[r#""1970-01-02T00:00:00.500+00:00""#]);
    check_json(times().with_timezone("America/New_York"), &[r#""1970-01-01T19:00:00.500-05:00""#]);
    check_json(Date32Array::from(vec![31]), &[r#""1970-02-01""#]);
    let intervals = [(14, 2, 0), (0, 0, 0), (0, -1, -1_500_000_000), (0, 0, 60_000_000_000)];
    check_json(
        IntervalMonthDayNanoArray::from_iter_values(
            intervals.map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos)),
        ),
        &[r#""P14M2D""#, r#""PT0S""#, r#""P-1DT-1.5S""#, r#""PT60S""#],
    );
}

#[test]
fn nested_and_encoded_values_keep_their_shape() {
    let lists = [Some(vec![Some(1), None]), None];
    check_json(ListArray::from_iter_primitive::<Int32Type, _, _>(lists), &["[1, null]", "null"]);
    let field = Arc::new(Field::new("ok", DataType::Boolean, true));
    let flags: ArrayRef = Arc::new(BooleanArray::from(vec![true]));
    check_json(StructArray::from(vec![(field, flags)]), &[r#"{"ok": true}"#]);
    let dictionary: DictionaryArray<Int32Type> = [Some("a\""), None].into_iter().collect();
    check_json(dictionary, &[r#""a\"""#, "null"]);
    check_json(NullArray::new(1), &["null"]);
}

#[test]
fn an_answer_without_rows_still_names_its_columns() {
    let none = || Int64Array::from(Vec::<i64>::new());
    let parsed: Value = serde_json::from_str(&write(Format::Json, none(), true)).unwrap();
    assert_eq!(parsed, json!({"columns": ["v"], "rows": []}));
    assert_eq!(write(Format::Csv, none(), true), "v\n");
    assert!(write(Format::Table, none(), true).contains("│ v │"));
}

#[test]
fn a_failed_answer_does_not_look_whole() {
    let some = || Int64Array::from_iter_values(0..=PAGE_ROWS as i64);
    assert!(serde_json::from_str::<Value>(&write(Format::Json, some(), false)).is_err());
    for format in [Format::Csv, Format::Table] {
        assert!(write(format, some(), false).ends_with("incomplete: the query failed\n"));
    }
    for format in [Format::Json, Format::Csv, Format::Table] {
        assert_eq!(write(format, Int64Array::from(Vec::<i64>::new()), false), "");
    }
}

#[test]
fn csv_tells_null_from_empty_and_quotes_what_needs_it() {
    let texts = vec![None, Some(""), Some("a,b"), Some("say \"hi\""), Some("a\nb"), Some(" a")];
    assert_eq!(
        write(Format::Csv, StringArray::from(texts), true),
        "v\n\n\"\"\n\"a,b\"\n\"say \"\"hi\"\"\"\n\"a\nb\"\n\" a\"\n"
    );
}

#[test]
fn csv_defuses_formulas_and_leaves_numbers_alone() {
    let texts = vec!["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-5", "a=b"];
    assert_eq!(
        write(Format::Csv, StringArray::from(texts), true),
        "v\n'=1+1\n'+A1\n'-2+3\n'@SUM(A1)\n' =1\n\"'\tx\"\n-5\na=b\n"
    );
    let floats = Float64Array::from(vec![-1.5, f64::NEG_INFINITY]);
    assert_eq!(write(Format::Csv, floats, true), "v\n-1.5\n-Infinity\n");
}

#[test]
fn a_table_spells_out_control_characters() {
    let text = write(Format::Table, StringArray::from(vec!["\x1b[2J\r\u{9b}\u{202e}é"]), true);
    assert!(text.contains(r"\u{1b}[2J\r\u{9b}\u{202e}é"), "{text}");
}

#[test]
fn a_long_table_is_written_in_pages_and_loses_no_row() {
    let length = 2 * PAGE_ROWS as i64 + 1;
    let text = write(Format::Table, Int64Array::from_iter_values(0..length), true);
    let numbers = text.lines().filter_map(|line| line.trim_matches(['│', ' ']).parse::<i64>().ok());
    assert!(numbers.eq(0..length));
    assert_eq!(text.matches('v').count(), 3);
}
