//! What to do next after an error of the server, in terms of `maas` commands.
//!
//! The server's errors carry no codes, so they are known by their words. `tests/cli` meets them on a real server.

use maas_client::{Error, ErrorKind};
use serde_json::Value;

use crate::failure::Failure;

const NAMESPACE_HEADER: &str = "X-Origin-Namespace";
const NO_NAMESPACE: &str = "this command needs a namespace";
const SIGN_IN: &str = "set MAAS_USERNAME and MAAS_PASSWORD, or save them with `maas context set NAME --url URL \
                       --username USER`; a manager resets a password with `maas account password USER`";
const NAME_A_NAMESPACE: &str =
    "pass `-n NAMESPACE`, set MAAS_NAMESPACE, or save it with `maas context set NAME -n NAMESPACE`";
const CHECK_THE_URL: &str = "check the address in --url, MAAS_URL or `maas context list`";
const NOT_THE_SERVER: &str = "that address is an agent's, which takes only a token; for an account, put that of maas-server in --url or MAAS_URL";
pub const NOT_COVERED: &str = "may not act in namespace";
const HEALTH_CHECK: &str = "failed its health check";

/// Whether the server's own advice, which follows a semicolon, is kept. It is not where it speaks of routes or headers.
#[derive(PartialEq)]
enum Advice {
    Keep,
    Drop,
}

/// The first whose signs are all in a message gives the hint.
const HINTS: &[(&[&str], Advice, &str)] = &[
    (&["needs Basic credentials"], Advice::Drop, SIGN_IN),
    (&["the username or the password is wrong"], Advice::Drop, SIGN_IN),
    (&["a manager exists already"], Advice::Drop, SIGN_IN),
    (&["takes no tokens"], Advice::Drop, SIGN_IN),
    (&["a token is an agent"], Advice::Drop, SIGN_IN),
    (&["needs an M2M token"], Advice::Drop, NOT_THE_SERVER),
    (&["the agent does not forward"], Advice::Drop, NOT_THE_SERVER),
    (&[NAMESPACE_HEADER], Advice::Drop, NAME_A_NAMESPACE),
    (
        &["lacks the role agent,"],
        Advice::Keep,
        "no role includes another; a manager makes an account that has both with `maas account add NAME --role manager \
         --role agent --all-namespaces`",
    ),
    (
        &["lacks the role"],
        Advice::Keep,
        "switch with `maas context use NAME`, or have a manager run `maas account add NAME --role ROLE`",
    ),
    (
        &[NOT_COVERED],
        Advice::Drop,
        "name your own with `-n NAMESPACE`; a manager sees who covers which with `maas get accounts`",
    ),
    (&["is out of reach from"], Advice::Keep, "`maas get namespaces` lists those in reach; act in another with `-n`"),
    (
        &["acts in namespace", "but names"],
        Advice::Drop,
        "act in the other with `-n`, or write ${NAMESPACE} in the file",
    ),
    (
        &["no Kafka instance is registered"],
        Advice::Drop,
        "a manager registers one with `maas instance add kafka ID --bootstrap HOST:PORT`",
    ),
    (
        &["no RabbitMQ instance is registered"],
        Advice::Drop,
        "a manager registers one with `maas instance add rabbit ID --api-url URL --amqp-url URL --admin-user USER`",
    ),
    (
        &["instance is registered;", "/bus/instance"],
        Advice::Drop,
        "a manager registers one with `maas instance add bus ID --api-url URL`",
    ),
    (&["is registered already; PUT"], Advice::Drop, "to change it, repeat `maas instance add` with --replace"),
    (&["is the default instance"], Advice::Drop, "first choose another with `maas instance default ID`"),
    (
        &[HEALTH_CHECK, "certificate verify failed"],
        Advice::Keep,
        "repeat `maas instance add` with the broker's authority in --broker-ca-file, and a host that its certificate names",
    ),
    (
        &[HEALTH_CHECK, "asks for a client certificate from"],
        Advice::Keep,
        "repeat `maas instance add` with --admin-cert-file and --admin-key-file",
    ),
    (
        &[HEALTH_CHECK, "this listener uses TLS"],
        Advice::Keep,
        "repeat `maas instance add` without --tls and --broker-ca-file, or with the port of a TLS listener",
    ),
    (&[HEALTH_CHECK, "asks for TLS"], Advice::Keep, "repeat `maas instance add` with --tls or --broker-ca-file"),
    (&[HEALTH_CHECK, "asks for a SASL login"], Advice::Keep, "repeat `maas instance add` with --admin-user"),
    (
        &[HEALTH_CHECK, "SASL"],
        Advice::Keep,
        "repeat `maas instance add` after checking --admin-user, its password, and the mechanism in --sasl",
    ),
    (
        &[HEALTH_CHECK, "RabbitMQ denied"],
        Advice::Keep,
        "repeat `maas instance add` with an --admin-user that has the tag administrator, and its password",
    ),
    (
        &[HEALTH_CHECK, "the bus denied"],
        Advice::Keep,
        "repeat `maas instance add` with the bus's AUTH_MASTER_TOKEN in --admin-token-file",
    ),
    (
        &[HEALTH_CHECK, "enforces no permissions"],
        Advice::Keep,
        "restart the bus with that setting, and repeat `maas instance add`",
    ),
    (
        &[HEALTH_CHECK],
        Advice::Keep,
        "it is the server that dials the broker; repeat `maas instance add` with an address that works from there",
    ),
    (
        &["have a manager raise its quota"],
        Advice::Keep,
        "`maas quota show` has the limits, and a manager changes them with `maas quota set NAMESPACE`",
    ),
    (&["turn isolation on for an instance"], Advice::Keep, "`maas instance isolate ID` does that"),
    (&["an earlier rotation of"], Advice::Drop, "wait for that, or finish it now with `maas rotate end NAMESPACE`"),
    (&["repairs are paused"], Advice::Drop, "`maas namespace resume NAMESPACE` resumes them"),
    (&["the username '", "is taken"], Advice::Keep, "`maas account password NAME` gives that one a new password"),
    (&["/instances lists them"], Advice::Drop, "`maas get instances` lists them"),
    (
        &["/entities lists them"],
        Advice::Drop,
        "`maas get topics -A`, `maas get vhosts -A` and `maas get channels -A` list them",
    ),
    (&["there is no", "instance"], Advice::Keep, "`maas get instances` lists them"),
    (&["the domain still has"], Advice::Keep, "`maas namespace offboard NAMESPACE` deletes one"),
    (&["no such route"], Advice::Drop, "the server is older than this program, or the URL has a wrong path"),
];

/// A message of the server without any advice that does not fit here, and the advice that does.
pub fn for_message(message: &str) -> (String, Option<&'static str>) {
    let found = HINTS.iter().find(|(signs, ..)| signs.iter().all(|sign| message.contains(sign)));
    let kept = match found {
        _ if message.starts_with(NAMESPACE_HEADER) => NO_NAMESPACE,
        Some((_, Advice::Drop, _)) => message.rsplit_once("; ").map_or(message, |(cause, _)| cause),
        _ => message,
    };
    (without_json(kept), found.map(|(.., hint)| *hint))
}

/// The server may quote an error of RabbitMQ whole, of which the reason is enough.
fn without_json(message: &str) -> String {
    let shortened = message.find("{\"").and_then(|start| {
        let mut values = serde_json::Deserializer::from_str(&message[start..]).into_iter::<Value>();
        let quoted = values.next()?.ok()?;
        Some([&message[..start], quoted["reason"].as_str()?, &message[start + values.byte_offset()..]].concat())
    });
    shortened.unwrap_or_else(|| message.to_owned())
}

pub fn no_namespace() -> Failure {
    Failure::new(NO_NAMESPACE).hint(NAME_A_NAMESPACE)
}

/// The error in one line, and a hint.
pub fn explain(error: &Error) -> (String, Option<String>) {
    let root = std::iter::successors(std::error::Error::source(error), |cause| cause.source()).last();
    let root = root.map(|cause| format!(": {cause}")).unwrap_or_default();
    let hint = match error {
        Error::Api(refusal) => {
            let (message, hint) = for_message(&refusal.message);
            let by_kind = || match (refusal.kind(), &refusal.request_id) {
                (ErrorKind::TokenRefused, _) => Some(format!("get a new token, or {SIGN_IN}")),
                (ErrorKind::Unavailable, Some(id)) => Some(format!(
                    "try again; `maas get instances` shows the brokers' health, and the server logged this as {id}"
                )),
                (_, None) if refusal.status == 400 => {
                    Some(format!("a port that speaks TLS answers so to http://, and needs https://; {CHECK_THE_URL}"))
                }
                (_, None) => Some(format!("that answer may not be from MaaS; {CHECK_THE_URL}")),
                _ => None,
            };
            return (message, hint.map(str::to_owned).or_else(by_kind));
        }
        Error::Unreachable { .. } if root.contains("certificate") => {
            Some("pass the server's authority in --ca-file, and use a host that its certificate names".into())
        }
        Error::Unreachable { .. } if root.contains("corrupt message") => {
            Some(format!("that port does not speak TLS, and may need http://; {CHECK_THE_URL}"))
        }
        Error::Unreachable { .. } => {
            Some(format!("{CHECK_THE_URL}; `maas sandbox up` starts a server on this machine"))
        }
        Error::Interrupted { .. } => Some(format!("`maas events` shows whether it took effect; {CHECK_THE_URL}")),
        Error::Unexpected { .. } => Some(CHECK_THE_URL.into()),
        _ => None,
    };
    (format!("{error}{root}"), hint)
}
