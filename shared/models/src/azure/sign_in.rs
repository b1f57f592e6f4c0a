//! Tokens. Each carries its own audience and expiry, so the model keeps none.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::StatusCode;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::Azure;
use super::wire::{self, Refusal};
use crate::{Request, Response};

const EXCHANGE_AUDIENCE: &str = "api://AzureADTokenExchange";
const MANAGEMENT_AUDIENCE: &str = "resource-manager";
const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ACCESS_SECONDS: i64 = 3599;
const ASSERTION_SECONDS: i64 = 300;

impl Azure {
    /// STS's `GetWebIdentityToken`.
    pub(super) fn federate(&self, request: &Request) -> Response {
        let field = |name| wire::field(request.body(), name);
        let (Some(audience), Some(algorithm)) = (field("Audience.member.1"), field("SigningAlgorithm"))
        else {
            return sts_error("ValidationError", "Audience and SigningAlgorithm are required");
        };
        let token = self.token(&algorithm, &audience, ASSERTION_SECONDS);
        let expiration = self.now + SignedDuration::from_secs(ASSERTION_SECONDS);
        let body = format!(
            "<GetWebIdentityTokenResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\">\
             <GetWebIdentityTokenResult><WebIdentityToken>{token}</WebIdentityToken>\
             <Expiration>{expiration:.0}</Expiration></GetWebIdentityTokenResult></GetWebIdentityTokenResponse>"
        );
        Response::new(body.into_bytes())
    }

    /// Entra's client credentials flow.
    pub(super) fn issue_token(&self, request: &Request) -> Response {
        match self.check_grant(request) {
            Ok(()) => wire::ok(&json!({
                "token_type": "Bearer",
                "expires_in": ACCESS_SECONDS,
                "access_token": self.token("RS256", MANAGEMENT_AUDIENCE, ACCESS_SECONDS),
            })),
            Err((error, description)) => wire::reply(
                StatusCode::BAD_REQUEST,
                &json!({"error": error, "error_description": format!("{description}\r\nTrace ID: 0")}),
            ),
        }
    }

    pub(super) fn authenticate(&self, request: &Request) -> Result<(), Refusal> {
        let token = wire::header(request, "authorization").and_then(|value| value.strip_prefix("Bearer "));
        if token.is_some_and(|token| self.is_valid(token, MANAGEMENT_AUDIENCE)) {
            return Ok(());
        }
        let message = "The access token is missing, invalid or expired.";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "InvalidAuthenticationToken", message))
    }

    fn check_grant(&self, request: &Request) -> Result<(), (&'static str, &'static str)> {
        let field = |name| wire::field(request.body(), name).unwrap_or_default();
        if field("grant_type") != "client_credentials" {
            return Err(("unsupported_grant_type", "AADSTS70003: The grant type is not supported."));
        }
        if !field("scope").ends_with("/.default") {
            return Err(("invalid_scope", "AADSTS1002012: The scope must end with /.default."));
        }
        if field("client_id").is_empty() || self.unknown_clients.contains(&field("client_id")) {
            return Err((
                "unauthorized_client",
                "AADSTS700016: The application was not found in the directory.",
            ));
        }
        let is_federated = field("client_assertion_type") == ASSERTION_TYPE
            && self.is_valid(&field("client_assertion"), EXCHANGE_AUDIENCE);
        if !is_federated && field("client_secret").is_empty() {
            return Err((
                "invalid_client",
                "AADSTS7000218: A valid client_assertion or client_secret is needed.",
            ));
        }
        Ok(())
    }

    fn token(&self, algorithm: &str, audience: &str, seconds: i64) -> String {
        let parts =
            [json!({"alg": algorithm}), json!({"aud": audience, "exp": self.now.as_second() + seconds})];
        let [header, claims] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        format!("{header}.{claims}.unsigned")
    }

    /// Entra accepts no other algorithm than RS256.
    fn is_valid(&self, token: &str, audience: &str) -> bool {
        let decode = |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let mut parts = token.split('.').map_while(decode);
        parts.next().zip(parts.next()).is_some_and(|(header, claims)| {
            header["alg"] == "RS256"
                && claims["aud"] == audience
                && claims["exp"].as_i64().is_some_and(|expiry| self.now.as_second() < expiry)
        })
    }
}

pub fn sts_error(code: &str, message: &str) -> Response {
    let body = format!(
        "<ErrorResponse><Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
    );
    let mut response = Response::new(body.into_bytes());
    *response.status_mut() = StatusCode::BAD_REQUEST;
    response
}
