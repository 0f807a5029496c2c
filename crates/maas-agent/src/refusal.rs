//! Every reply that the agent gives in place of maas-server's.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use maas_auth::TokenError;
use serde_json::json;

use crate::administration::ClosedPath;
use crate::proxy::MAX_BODY_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no such route; the agent serves /api/*, and GET on /api-version, /health and /prometheus")]
    UnknownRoute,
    #[error("MaaS is switched off for this namespace; start the agent with MAAS_ENABLED=true")]
    StubMode,
    #[error("this call needs an M2M token; send it as `Authorization: Bearer <token>`")]
    NoToken,
    #[error(transparent)]
    BadToken(#[from] TokenError),
    #[error("this agent does not serve namespace {0}; call its own agent, or add it to M2M_ALLOWED_NAMESPACES")]
    ForeignNamespace(String),
    #[error(transparent)]
    ClosedPath(#[from] ClosedPath),
    #[error("a body may have {} MiB at most", MAX_BODY_BYTES >> 20)]
    BodyTooLarge,
    #[error("error proxying request: {0}")]
    NoReply(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::UnknownRoute => StatusCode::NOT_FOUND,
            Self::StubMode => StatusCode::BAD_GATEWAY,
            Self::NoToken | Self::BadToken(_) => StatusCode::UNAUTHORIZED,
            Self::ForeignNamespace(_) | Self::ClosedPath(_) => StatusCode::FORBIDDEN,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NoReply(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut reply = (status, Json(json!({"error": self.to_string()}))).into_response();
        if status == StatusCode::UNAUTHORIZED {
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        reply
    }
}
