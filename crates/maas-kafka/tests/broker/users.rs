//! Users, with their ACLs and rates.

use futures_util::future::join_all;
use maas_domain::kafka::{Acl, BrokerUser, Password, Rates, Right, Rights, UserStep};
use maas_kafka::KafkaError;
use maas_sandbox::ADMIN;

use super::*;

fn as_user(user: &str, password: &str) -> Cluster {
    cluster_at(login(testing::kafka().scram_address(), Mechanism::ScramSha512, user, password))
}

async fn give(cluster: &Cluster, user: &str, rights: Rights) {
    let steps = rights.steps(&Secret::new("secret"), &cluster.observe_user(user).await.unwrap());
    cluster.change_user(user, &steps).await.unwrap();
    assert_eq!(cluster.observe_user(user).await, Ok(BrokerUser { password: Password::Ours, rights }));
}

async fn remove(cluster: &Cluster, user: &str) {
    cluster.change_user(user, &[UserStep::Remove]).await.unwrap();
    assert_eq!(cluster.observe_user(user).await, Ok(BrokerUser::default()));
}

#[tokio::test]
async fn a_change_is_in_force_when_its_call_returns() {
    let (admin, user, topic) = (as_user(ADMIN, testing::PASSWORD), unique(), unique());
    let describe = Acl::Topic(topic.clone(), Right::Describe);
    let acls = [describe, Acl::Groups(user.clone()), Acl::Transactions(String::new())].into();
    give(&admin, &user, Rights { acls, rates: Rates { produce: Some(1 << 20), consume: Some(1 << 40) } }).await;
    assert_eq!(as_user(&user, "secret").observe(&topic).await, Ok(None));

    let acls = [Acl::Groups(String::new())].into();
    give(&admin, &user, Rights { acls, rates: Rates { produce: None, consume: Some(1 << 20) } }).await;
    admin.change_user(&user, &[UserStep::SetPassword(Secret::new("another"))]).await.unwrap();
    assert!(matches!(as_user(&user, "another").observe(&topic).await, Err(KafkaError::Denied(_))));

    remove(&admin, &user).await;
    assert!(matches!(as_user(&user, "another").check().await, Err(KafkaError::Unavailable(_))));
    remove(&admin, &user).await;
}

#[tokio::test]
async fn a_password_is_in_force_also_when_the_admin_cannot_try_it() {
    let (admin, user) = (cluster(), unique());
    for password in ["first", "second", "third"] {
        admin.change_user(&user, &[UserStep::SetPassword(Secret::new(password))]).await.unwrap();
        assert_eq!(as_user(&user, password).check().await, Ok(()));
    }
    remove(&admin, &user).await;
    assert_eq!(admin.observe_user(&format!("maas-marker:{user}")).await, Ok(BrokerUser::default()));
}

#[tokio::test]
async fn concurrent_users_each_get_their_own_outcome() {
    let cluster = cluster();
    let users: Vec<_> = (0..12).map(|_| unique()).collect();
    let rights = |user: &String, produce| Rights {
        acls: [Acl::Topic(user.clone(), Right::Read), Acl::Topic(user.clone(), Right::Write)].into(),
        rates: Rates { produce: Some(produce), consume: None },
    };
    let (refused, steps) = (unique(), [UserStep::SetRates(Rates { produce: Some(0), consume: None })]);
    let all = join_all(users.iter().zip(1000..).map(|(user, rate)| give(&cluster, user, rights(user, rate))));
    let (_, refusal) = tokio::join!(all, cluster.change_user(&refused, &steps));
    assert!(matches!(refusal, Err(KafkaError::Invalid(_))), "{refusal:?}");
    join_all(users.iter().map(|user| remove(&cluster, user))).await;
}

#[tokio::test]
async fn a_user_may_have_more_acls_than_one_request_holds() {
    let (cluster, user) = (cluster(), unique());
    let acls = (0..10_010).map(|number| Acl::Topic(format!("{user}-{number}"), Right::Read)).collect();
    give(&cluster, &user, Rights { acls, ..Rights::default() }).await;
    remove(&cluster, &user).await;
}

#[tokio::test]
async fn a_password_that_someone_else_set_is_foreign() {
    assert_eq!(cluster().observe_user(ADMIN).await.unwrap().password, Password::Foreign);
}

#[tokio::test]
async fn an_admin_without_rights_is_told_which_and_sees_no_user_as_absent() {
    let (admin, user) = (cluster(), unique());
    assert_eq!(admin.check_isolation().await, Ok(()));
    give(&admin, &user, Rights::default()).await;

    let guest = as_user(&user, "secret");
    let refusal = guest.check_isolation().await;
    assert!(matches!(&refusal, Err(KafkaError::Invalid(cause)) if cause.contains("AlterConfigs")), "{refusal:?}");
    assert!(matches!(guest.observe_user(&unique()).await, Err(KafkaError::Denied(_))));
    for step in [UserStep::Remove, UserStep::Allow(vec![Acl::Groups("a".into())]), UserStep::SetRates(Rates::default())]
    {
        assert!(matches!(guest.change_user(&user, &[step]).await, Err(KafkaError::Denied(_))));
    }
    remove(&admin, &user).await;
}
