//! A commit is whole or nothing, and the database decides races.

use futures_util::future::join_all;
use maas_store::StoreError;

use crate::fixtures::{instance, removal, tenant, topic};
use crate::scratch::{KEY, Scratch, commit, commit_under, lease_on, load};

#[tokio::test]
async fn of_racing_claims_one_wins_and_the_others_write_nothing() {
    let database = Scratch::new().await;
    let (first, second) = tokio::join!(database.store(), database.store());
    commit(&first, &[instance()]).await.unwrap();

    // They differ in their classifiers, and in a way that Kafka overlooks.
    let rivals: Vec<_> = (0..8)
        .map(|id| [topic(id, &id.to_string(), ["a.b", "a_b"][usize::from(id < 4)]), tenant(&id.to_string())])
        .collect();
    let replicas = [&first, &second].into_iter().cycle();
    let results = join_all(rivals.iter().zip(replicas).map(|(changes, store)| commit(store, changes))).await;

    let winner = results.iter().position(Result::is_ok).unwrap();
    assert_eq!(results.iter().filter(|result| **result == Err(StoreError::ClaimTaken)).count(), 7, "{results:?}");
    assert_eq!(load(&first).await[1..], rivals[winner]);
    assert_eq!(database.count("events").await, 3);
    assert_eq!(database.count("head WHERE revision = 2").await, 1);
}

#[tokio::test]
async fn claims_pass_between_records_in_one_commit_and_are_freed_with_them() {
    let database = Scratch::new().await;
    let store = database.store().await;
    commit(&store, &[instance(), topic(1, "a", "x"), topic(2, "b", "y")]).await.unwrap();

    assert_eq!(commit(&store, &[topic(3, "a", "z")]).await, Err(StoreError::ClaimTaken));
    commit(&store, &[topic(1, "b", "y"), topic(2, "a", "x")]).await.unwrap();
    commit(&store, &[topic(3, "b", "z"), removal(&topic(1, "b", "y"))]).await.unwrap();
    commit(&store, &[topic(4, "c", "y")]).await.unwrap();

    assert_eq!(load(&store).await, [instance(), topic(2, "a", "x"), topic(3, "b", "z"), topic(4, "c", "y")]);
}

#[tokio::test]
async fn a_link_keeps_its_target_and_needs_it() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let linked = topic(1, "a", "x");

    assert_eq!(commit(&store, &[topic(1, "a", "x")]).await, Err(StoreError::LinkBroken));
    commit(&store, &[linked.clone(), instance()]).await.unwrap();
    assert_eq!(commit(&store, &[removal(&instance())]).await, Err(StoreError::LinkBroken));
    commit(&store, &[removal(&instance()), removal(&linked)]).await.unwrap();

    assert_eq!(load(&store).await, []);
}

#[tokio::test]
async fn of_linking_and_removing_at_once_exactly_one_succeeds() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let mut rivals = [[topic(1, "a", "x")], [removal(&instance())]];

    for _ in 0..10 {
        commit(&store, &[instance(), removal(&topic(1, "a", "x"))]).await.unwrap();
        let mut results = join_all(rivals.iter().map(|changes| commit(&store, changes))).await;

        results.sort_by_key(Result::is_err);
        assert_eq!(results, [Ok(()), Err(StoreError::LinkBroken)]);
        rivals.reverse();
    }
}

#[tokio::test]
async fn concurrent_commits_share_a_revision_unless_one_of_them_is_refused() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let leases = ["a", "b", "c"].map(|name| lease_on(&[name]));
    let together = async |names: [&str; 3]| {
        let changes = names.map(|name| [tenant(name)]);
        join_all(leases.iter().zip(&changes).map(|(lease, changes)| commit_under(&store, lease, changes))).await
    };
    for lease in &leases {
        assert!(store.try_acquire(lease).await.unwrap());
    }

    assert_eq!(together(["1", "2", "3"]).await, [Ok(()), Ok(()), Ok(())]);
    assert_eq!(database.count("head WHERE revision = 1").await, 1);
    store.release(&leases[1]).await.unwrap();
    assert_eq!(together(["4", "5", "6"]).await, [Ok(()), Err(StoreError::LeaseLost), Ok(())]);
    assert_eq!(load(&store).await, ["1", "2", "3", "4", "6"].map(tenant));
    assert_eq!(database.count("events").await, 5);
}

#[tokio::test]
async fn a_large_commit_shares_its_statement_with_no_other() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let leases = ["a", "b", "c", "d"].map(|name| lease_on(&[name]));
    let large = (0..1000).map(|number| tenant(&number.to_string())).collect();
    let changes = [vec![tenant("a")], vec![tenant("b")], large, vec![tenant("d")]];
    for lease in &leases {
        assert!(store.try_acquire(lease).await.unwrap());
    }

    let results = join_all(leases.iter().zip(&changes).map(|(lease, each)| commit_under(&store, lease, each))).await;

    assert_eq!(results, [Ok(()), Ok(()), Ok(()), Ok(())]);
    for (revision, records) in [(1, 2), (2, 1000), (3, 1)] {
        assert_eq!(database.count(&format!("records WHERE revision = {revision}")).await, records);
    }
}

#[tokio::test]
async fn a_commit_without_its_whole_lease_writes_nothing() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let before = [instance(), topic(1, "a", "x")];
    commit(&store, &before).await.unwrap();
    let [never_taken, released, half_lost, successor] = [&["a"][..], &["b"], &["c", "d"], &["d"]].map(lease_on);
    assert!(store.try_acquire(&released).await.unwrap() && store.try_acquire(&half_lost).await.unwrap());
    store.release(&released).await.unwrap();
    database.expire_leases().await;
    assert!(store.try_acquire(&successor).await.unwrap());

    for lease in [never_taken, released, half_lost] {
        let changes = [removal(&before[1]), topic(2, "b", "y"), tenant("t")];
        assert_eq!(commit_under(&store, &lease, &changes).await, Err(StoreError::LeaseLost));
    }

    assert_eq!(load(&store).await, before);
    for (table, rows) in [("changes", 2), ("events", 2), ("claims", 2), ("links", 1)] {
        assert_eq!(database.count(table).await, rows, "{table}");
    }
}

#[tokio::test]
async fn the_last_change_to_a_key_counts() {
    let database = Scratch::new().await;
    let store = database.store().await;
    let (kept, gone) = (tenant("kept"), tenant("gone"));

    commit(&store, &[removal(&kept), gone.clone(), kept.clone(), removal(&gone)]).await.unwrap();

    assert_eq!(load(&store).await, [kept]);
}

#[tokio::test]
async fn a_read_only_store_reads_and_refuses_to_write() {
    let database = Scratch::new().await;
    commit(&database.store().await, &[instance()]).await.unwrap();
    let standby = database.open(KEY, true).await;

    assert_eq!(load(&standby).await, [instance()]);
    assert_eq!(commit(&standby, &[tenant("t")]).await, Err(StoreError::ReadOnly));
}
