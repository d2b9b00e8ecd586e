//! One judge's calls on one episode. Each is kept as it is answered, and is not paid for again when the work resumes.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Judge;
use crate::chat::{Message, Part, Reply, Request, Role, Usage};
use crate::json_in_text::objects_with;
use crate::reasoning::without_reasoning;
use crate::remote::{ErrorKind, Setbacks};
use crate::trace::{Run, Slot};
use crate::verdict::Exchange;

/// A reply that cannot be read is asked for again, up to this many in all.
const READINGS: usize = 2;

pub struct Hearing<'a> {
    judge: &'a Judge,
    run: &'a Run,
    slot: Slot,
    calls: Vec<Exchange>,
}

/// Why there is no ruling.
pub enum Halt {
    Unclear(String),
    Failed(String),
    TooLong(String),
    /// No other episode would fare better.
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> Hearing<'a> {
    pub fn open(judge: &'a Judge, run: &'a Run, slot: Slot) -> anyhow::Result<Self> {
        Ok(Self { calls: run.calls(&slot, &judge.id)?, judge, run, slot })
    }

    pub fn max_images(&self) -> usize {
        self.judge.manner.max_images.get()
    }

    pub fn usage(&self) -> Usage {
        let mut sum = Usage::default();
        self.calls.iter().filter_map(|call| call.reply.usage).for_each(|usage| sum += usage);
        sum
    }

    pub fn served_model(&self) -> Option<String> {
        self.calls.iter().rev().find_map(|call| call.reply.served_model()).map(str::to_owned)
    }

    /// The filled-in template, and then the other parts. Its temperature is 0, so that a verdict is no dice roll.
    pub fn request(
        &self,
        template: &str,
        values: impl Serialize,
        rest: Vec<Part>,
        schema: Option<Value>,
    ) -> Result<Request, Halt> {
        let parts = [vec![Part::Text(self.judge.prompts.render(template, values)?)], rest].concat();
        Ok(Request {
            messages: vec![Message::new(Role::User, parts)],
            schema: schema.map(Arc::new),
            tools: None,
            temperature: Some(0.0),
        })
    }

    /// `read` gets a reply's text without its reasoning. One that was cut off or refused is never read.
    pub async fn ask<T>(&mut self, request: Request, read: impl Fn(&str) -> Option<T>) -> Result<T, Halt> {
        let read = |reply: &Reply| {
            read(without_reasoning(&reply.text).trim()).filter(|_| !reply.cut_short && reply.stop.is_none())
        };
        let asked = json!(request);
        if let Some(known) =
            self.calls.iter().filter(|call| json!(call.request) == asked).find_map(|call| read(&call.reply))
        {
            return Ok(known);
        }
        let (mut why, ledger) = ("", self.run.home(&self.slot).ledger(Some(&self.judge.id.name)));
        for _ in 0..READINGS {
            let called =
                ledger.ask(&*self.judge.model, &request, self.judge.manner.retries, &mut Setbacks::default()).await;
            let reply = called.map_err(|error| match error.kind {
                ErrorKind::Fatal => Halt::Fatal(error.into()),
                ErrorKind::TooLong => Halt::TooLong(error.message),
                _ => Halt::Failed(error.message),
            })?;
            let found = read(&reply);
            why = match (&reply.stop, reply.cut_short) {
                (Some(_), _) => "is a refusal",
                (None, true) => "was cut off at the output limit",
                (None, false) => "is not one clear ruling",
            };
            let call = Exchange { request: request.clone(), reply };
            self.run.add_call(&self.slot, &self.judge.id, &call)?;
            self.calls.push(call);
            if let Some(found) = found {
                return Ok(found);
            }
        }
        Err(Halt::Unclear(format!("the judge's reply {why}")))
    }

    /// Asks with less and less, for as long as the request is too long. Each step of `squeeze` should halve it.
    pub async fn ask_squeezing<T>(
        &mut self,
        request: impl Fn(&Self, u32) -> Result<Request, Halt>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<(T, u32), Halt> {
        const TIGHTEST: u32 = 5;
        let mut squeeze = 0;
        loop {
            match self.ask(request(self, squeeze)?, &read).await {
                Err(Halt::TooLong(_)) if squeeze < TIGHTEST => squeeze += 1,
                ended => return ended.map(|found| (found, squeeze)),
            }
        }
    }
}

/// The one JSON object with this key in a reply, apart from any that it only quotes from `material`.
pub fn sole_object(key: &str, reply: &str, material: &str) -> Option<Map<String, Value>> {
    let (planted, mut objects) = (objects_with(key, material), objects_with(key, reply));
    objects.retain(|object| !planted.contains(object));
    <[_; 1]>::try_from(objects).ok().map(|[object]| object)
}

/// A prompt of the user's may call it `reasoning`, which hosted models can refuse to write.
pub fn explanation(ruling: &Map<String, Value>) -> Option<String> {
    ["explanation", "reasoning"].iter().find_map(|name| ruling.get(*name)?.as_str()).map(str::to_owned)
}
