//! The registry of automatic datasets.

use chrono::DateTime;
use noctua_state::registry::{Entry, Forecast, Stage};

use crate::Database;

#[tokio::test]
async fn an_entry_is_read_as_it_was_last_written_until_it_is_removed() {
    let database = Database::new().await;
    let (writer, reader) = (database.open().await.unwrap(), database.open().await.unwrap());
    let first = Entry {
        name: "a'; --".to_owned(),
        contents: vec![1, 0, 255],
        stage: Stage::Building,
        since: DateTime::from_timestamp_millis(1_700_000_000_123).unwrap(),
        rows: 1 << 40,
        bytes: 0,
        forecast: Forecast { saving: 1.0, former_seconds: 0.1, former_bytes: 0.0 },
    };
    let mut second = Entry { name: "b".to_owned(), ..first.clone() };
    writer.register(&first).await.unwrap();
    for stage in [Stage::Ready, Stage::Outgrown, Stage::Failed, Stage::Unused] {
        (second.stage, second.bytes) = (stage, second.bytes + 1);
        writer.register(&second).await.unwrap();
        assert_eq!(reader.registry().await.unwrap(), [first.clone(), second.clone()]);
    }
    for _ in 0..2 {
        writer.unregister(&first.name).await.unwrap();
    }
    assert_eq!(reader.registry().await.unwrap(), [second]);
}
