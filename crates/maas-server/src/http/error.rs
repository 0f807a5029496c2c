//! Errors as replies.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maas_api::ErrorReply;
use maas_api::read::ReadError;
use maas_control::Error;
use maas_domain::Refusal;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    reason: String,
    explanation: Option<String>,
    /// The methods that the route takes, where another was sent.
    allowed: Option<String>,
}

/// Left on a reply for the log.
#[derive(Clone)]
pub struct Failure(pub String);

impl ApiError {
    /// Its cause is its reason.
    pub fn plain(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), explanation: None, allowed: None }
    }

    pub fn not_allowed(methods: String) -> Self {
        let error = Self::plain(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {methods}"));
        Self { allowed: Some(methods), ..error }
    }

    pub fn unauthorized(cause: impl ToString) -> Self {
        Self::of_class(StatusCode::UNAUTHORIZED, "unauthorized error", cause.to_string())
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn cause(&self) -> &str {
        self.explanation.as_ref().unwrap_or(&self.reason)
    }

    /// No route has the path. What a route does not find comes with an explanation.
    pub fn is_unrouted(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.explanation.is_none()
    }

    /// This error with a page in place of its JSON.
    pub fn shown_as(self, page: Response) -> Response {
        let (mut parts, (own, body)) = (self.into_response().into_parts().0, page.into_parts());
        parts.headers.extend(own.headers);
        Response::from_parts(parts, body)
    }

    fn of_class(status: StatusCode, reason: &str, explanation: String) -> Self {
        Self { status, reason: reason.to_owned(), explanation: Some(explanation), allowed: None }
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Violations(_) => Self::plain(StatusCode::BAD_REQUEST, refusal.to_string()),
            Refusal::Invalid(cause) => Self::of_class(StatusCode::BAD_REQUEST, ErrorReply::BAD_INPUT, cause),
            Refusal::Forbidden(cause) => Self::of_class(StatusCode::FORBIDDEN, "authentication error", cause),
            Refusal::NotFound(cause) => Self::of_class(StatusCode::NOT_FOUND, "not found", cause),
            Refusal::Conflict(cause) => Self::of_class(StatusCode::CONFLICT, "conflict error", cause),
            Refusal::Gone(cause) => Self::of_class(StatusCode::GONE, "entity gone", cause),
        }
    }
}

impl From<ReadError> for ApiError {
    fn from(error: ReadError) -> Self {
        Refusal::from(error).into()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Refused(refusal) => return refusal.into(),
            Error::NotActive | Error::ReadOnly => StatusCode::METHOD_NOT_ALLOWED,
            Error::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Broker(_) | Error::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::plain(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { status, reason, explanation, allowed } = self;
        let reply = ErrorReply::new(uuid::Uuid::new_v4().to_string(), status.as_u16(), &reason, explanation.as_deref());
        (
            status,
            allowed.map(|methods| [(http::header::ALLOW, methods)]),
            axum::Extension(Failure(reply.summary().to_owned())),
            Json(reply),
        )
            .into_response()
    }
}
