//! `custom-resource`: verifies and validates a request, and leaves it for `reconcile`.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use serde_json::Value;
use tracing::Instrument;
use trueup_contract::erased::AnyKind;
use trueup_contract::properties::Problems;
use trueup_contract::text::{shorten, suggest};
use trueup_contract::{Bounds, Declaration, Tags};

use crate::cloudformation::{
    AnswerPolicy, Ask, Envelope, Operation, Request, StackPhase, Ticket, Verdict, is_refusal_placeholder,
    is_unasked,
};
use crate::input::Input;
use crate::ports::{PortResult, Ports, Stack};
use crate::record::Record;

pub struct Intake {
    pub ports: Ports,
    pub kinds: Vec<AnyKind>,
    pub bounds: Bounds,
    pub answer_policy: AnswerPolicy,
    /// Whether a request's stack must be mid-operation.
    pub verifies_requests: bool,
}

enum Handled {
    Posted,
    /// To be saved, so that a repeat gets the same.
    Decided(Verdict),
    /// To be sent as it is: it is saved already, or the request does not deserve a place in the table.
    Final(Verdict),
}

/// Reads the declaration of a resource of any type.
pub fn declare(
    kinds: &[AnyKind],
    type_name: &str,
    properties: &Value,
    stack_tags: &Tags,
    bounds: &Bounds,
) -> Result<Declaration, Problems> {
    let Some(kind) = kinds.iter().find(|kind| kind.profile.type_name == type_name) else {
        let known: Vec<_> =
            kinds.iter().map(|kind| kind.profile.type_name.trim_start_matches("Custom::")).collect();
        let hint =
            suggest(type_name.trim_start_matches("Custom::"), &known).replace("mean ", "mean Custom::");
        return Err(Problems::one(
            "Type",
            format!("{} is not a trueup type; {hint}", shorten(type_name, 80)),
        ));
    };
    bounds.allow_kind(type_name).map_err(|refusal| Problems::one("Type", refusal))?;
    (kind.read)(properties, stack_tags, bounds)
}

impl Intake {
    /// Fails only if an answer is due and could not be sent, so that Lambda delivers the request again.
    pub async fn handle(&self, event: &Value) -> PortResult<()> {
        let envelope = match Envelope::open(event, &self.answer_policy, self.ports.clock.now()) {
            Ok(envelope) => envelope,
            Err(reason) => {
                tracing::error!(reason, "ignoring a request that cannot be answered");
                return Ok(());
            }
        };
        let ticket = &envelope.ticket;
        let span = tracing::info_span!("request", resource = %ticket.key, request_id = ticket.request_id);
        self.answer_or_post(&envelope).instrument(span).await
    }

    async fn answer_or_post(&self, envelope: &Envelope<'_>) -> PortResult<()> {
        let ticket = &envelope.ticket;
        let failed = |reason: String| Handled::Decided(Verdict::failed(ticket, &reason));
        let handled = match AssertUnwindSafe(self.consider(envelope)).catch_unwind().await {
            Ok(Ok(handled)) => handled,
            Ok(Err(error)) => failed(format!("{error}; trueup could not take the request, so deploy again")),
            Err(_) => {
                failed("internal error in trueup; the custom-resource function's log has the details".into())
            }
        };
        let verdict = match handled {
            Handled::Posted => return Ok(()),
            Handled::Decided(verdict) => verdict.decide(ticket, &self.ports).await.unwrap_or(verdict),
            Handled::Final(verdict) => verdict,
        };
        // Only `reconcile` can fetch the secret that belongs in such an answer, and it has sent one.
        if verdict.is_confidential() { Ok(()) } else { verdict.send(ticket, None, &self.ports).await }
    }

    async fn consider(&self, envelope: &Envelope<'_>) -> PortResult<Handled> {
        let (ports, ticket) = (&self.ports, &envelope.ticket);
        let operation = match &envelope.operation {
            Ok(operation) => *operation,
            Err(reason) => return Ok(Handled::Final(Verdict::refused(ticket, reason))),
        };
        if operation == Operation::Delete && ticket.physical_id.as_deref().is_some_and(is_refusal_placeholder)
        {
            return Ok(Handled::Final(Verdict::done(ticket)));
        }
        let (decided, stack) = futures::join!(
            Verdict::stored(ticket, ports),
            ports.persist(|| ports.stacks.describe(&ticket.key.stack_id))
        );
        if let Some(verdict) =
            decided.as_ref().ok().cloned().flatten().filter(|verdict| !verdict.is_confidential())
        {
            return Ok(Handled::Final(verdict));
        }
        let stack = if self.verifies_requests { stack? } else { stack.unwrap_or_default() };
        if self.verifies_requests && !stack.as_ref().is_some_and(Stack::is_mid_operation) {
            let reason = "CloudFormation shows no operation under way on the request's stack";
            return Ok(Handled::Final(decided?.unwrap_or_else(|| Verdict::failed(ticket, reason))));
        }

        let phase = StackPhase::of(stack.as_ref());
        if self.verifies_requests && is_unasked(ticket, operation, phase, ports).await? {
            let reason = format!("CloudFormation shows no {operation:?} under way on this resource");
            return Ok(Handled::Final(decided?.unwrap_or_else(|| Verdict::failed(ticket, &reason))));
        }
        let stack_tags = stack.map(|stack| stack.tags).unwrap_or_default();
        let read =
            |bounds| declare(&self.kinds, envelope.type_name, envelope.properties, &stack_tags, bounds);
        let unlimited = Bounds::unlimited();
        let ask = match operation {
            Operation::Delete => Ok(Ask::Delete),
            Operation::Create => read(&self.bounds).map(Ask::Create),
            Operation::Update => match (read(&self.bounds), || read(&unlimited)) {
                (Err(problems), reread) => match reread() {
                    Ok(declaration) if self.is_deployed(ticket, &declaration).await? => {
                        Ok(Ask::Update(declaration))
                    }
                    _ => Err(problems),
                },
                (declaration, _) => declaration.map(Ask::Update),
            },
        };
        let ask = match ask {
            Ok(ask) => ask,
            Err(problems) => return Ok(Handled::Decided(Verdict::refused(ticket, &problems.to_string()))),
        };
        decided?;
        ports
            .post(&ticket.key, &Input::Request(Box::new(Request { ticket: ticket.clone(), phase, ask })))
            .await?;
        tracing::info!(?operation, "request recorded");
        Ok(Handled::Posted)
    }

    /// A return to what is deployed is never refused, even if the installation's bounds have narrowed.
    async fn is_deployed(&self, ticket: &Ticket, declaration: &Declaration) -> PortResult<bool> {
        let Some(item) = self.ports.persist(|| self.ports.store.read(&ticket.key)).await? else {
            return Ok(false);
        };
        let record = Record::of(&item)?;
        let held = ticket.physical_id.as_deref().and_then(|id| record.known_as(id));
        Ok(held.is_some_and(|held| held.declaration.fingerprint == declaration.fingerprint))
    }
}
