//! The contract of the store's trait.

use futures_util::future::join_all;
use stanch::store::{Expect, Log, Page, SledStore, Store, StoreError};
use tempfile::TempDir;

use crate::support::wait::until;

#[tokio::test]
async fn of_racing_writes_at_one_sequence_one_wins() {
    let folder = TempDir::new().unwrap();
    let store = SledStore::open(folder.path()).unwrap();
    let appends = join_all((0..50).map(|n| store.append(Log::Sessions, "a", Expect::At(0), vec![n]))).await;
    let sets = join_all((0..50).map(|n| store.set("table", "key", Expect::At(0), Some(vec![n])))).await;
    for results in [appends, sets] {
        assert_eq!(results.iter().filter(|result| matches!(result, Err(StoreError::Conflict))).count(), 49);
    }
    assert_eq!(
        (store.read_journal(Log::Sessions, "a", 0).await.unwrap().len(), store.count("table").await.unwrap()),
        (1, 1)
    );
}

#[tokio::test]
async fn logs_and_keys_come_back_whole_and_in_order() {
    let folder = TempDir::new().unwrap();
    let large: Vec<u8> = (0..300_000_u32).map(|n| n.to_le_bytes()[1]).collect();
    let store = SledStore::open(folder.path()).unwrap();
    let first = store.append(Log::Sessions, "a", Expect::At(0), vec![1]).await.unwrap();
    store.append(Log::Sessions, "ab", Expect::At(0), vec![2]).await.unwrap();
    store.append(Log::Sessions, "a", Expect::At(first), large.clone()).await.unwrap();
    for (table, key, data) in [
        ("t", "b", Some(vec![9; 99_000])),
        ("t", "b", Some(large.clone())),
        ("t", "a", Some(vec![])),
        ("t", "c", Some(vec![3])),
        ("t", "c", None),
        ("tt", "z", Some(vec![])),
    ] {
        store.set(table, key, Expect::Anything, data).await.unwrap();
    }
    assert!(SledStore::open(folder.path()).is_err_and(|error| error.to_string().contains("another stanch")));
    drop(store);

    let store = until("the store", async || SledStore::open(folder.path()).ok()).await;
    let data = |entries: Vec<stanch::store::Entry>| entries.into_iter().map(|entry| entry.data).collect::<Vec<_>>();
    assert_eq!(data(store.read_journal(Log::Sessions, "a", 0).await.unwrap()), [vec![1], large.clone()]);
    assert_eq!(data(store.read_log(Log::Sessions, first, 1).await.unwrap()), [vec![2]]);
    assert_eq!(
        data(store.list("t", &Page { after: None, descending: true, limit: 9 }).await.unwrap()),
        [large.clone(), vec![]]
    );
    assert_eq!(
        data(store.list("t", &Page { after: Some("a".into()), descending: false, limit: 9 }).await.unwrap()),
        [large.as_slice()]
    );
    assert_eq!(store.count("t").await.unwrap(), 2);
    store.trim(Log::Sessions, first).await.unwrap();
    assert_eq!(data(store.read_log(Log::Sessions, 0, 9).await.unwrap()), [vec![2], large]);
}
