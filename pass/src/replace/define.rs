//! Generates the replacements and their helpers.

use super::Answer;
use super::join::Joined;
use super::nests::{offload_nest, schedule_nest};
use crate::generate::{Generator, describe};
use crate::offload;
use crate::pipeline::{Environment, Scheduled, Stop};
use crate::remarks::{Remark, Verdict};
use crate::session::Session;
use docc_codegen::{
    Request, can_refuse, declare_function, emit_attempt, emit_function, forget_body,
};
use docc_llvm::{Function, Host};
use docc_plugin::{Failure, NO_TARGET, Outcome, expand_library_nodes, rewrite_for_target};
use docc_sdfg::{Sdfg, Type};

pub fn define_all(host: &Host, session: &Session, answers: &[Answer], all: Vec<Joined>) -> Outcome {
    // A function keeps its body until every new one has been verified.
    let is_replacement = |one: &Joined| one.sdfg.name == answers[one.answer].function.name();
    let declare = |one: &Joined| match (answers[one.answer].function, is_replacement(one)) {
        (replaced, true) => replaced.duplicate(),
        (replaced, false) => declare_function(replaced, &one.sdfg.name, &one.sdfg.signature()),
    };
    let functions: Vec<Function> = all.iter().map(declare).collect();
    for (one, &function) in all.iter().zip(&functions) {
        let (answer, generator) = (&answers[one.answer], Generator::new(session));
        let definer = Definer { host, session, answer, generator: &generator };
        let last_before = host.module().last_function();
        let defined = crate::failure::catch(|| {
            definer.define(one.sdfg.clone(), function)?;
            let made = last_before.map_or(Vec::new(), Function::followers);
            generator.finish(made.into_iter().chain([function]))
        });
        defined.map_err(|failure| answer.blame(failure))?;
    }
    for (one, function) in all.iter().zip(functions).filter(|(one, _)| is_replacement(one)) {
        let Answer { function: replaced, module } = &answers[one.answer];
        host.adopt_body(*replaced, function);
        let sentence = format!("function replaced by the plugin `{}`", module.name);
        let verdict = Verdict::optimised("Replaced", sentence);
        Remark { at: replaced.location(), verdict }.emit(host, *replaced);
    }
    answers.iter().for_each(|answer| forget_body(answer.function));
    Ok(())
}

struct Definer<'a> {
    host: &'a Host,
    session: &'a Session,
    answer: &'a Answer,
    generator: &'a Generator<'a>,
}

impl Definer<'_> {
    fn define(&self, mut sdfg: Sdfg, function: Function) -> Outcome {
        let Session { context, settings, .. } = self.session;
        let environment = self.environment(&sdfg.name);
        environment.dumper.dump(0, "lookup", &sdfg);
        expand_library_nodes(context, &settings.target, &mut sdfg)?;
        // Both would report the uninstrumented runtime's work as errors.
        let is_sanitized =
            ["sanitize_thread", "sanitize_memory"].iter().any(|name| function.has_attribute(name));
        if settings.target != NO_TARGET && !is_sanitized {
            let (name, mut count) = (sdfg.name.clone(), 0);
            docc_opt::extract_regions(&mut sdfg, &mut |mut region| {
                count += 1;
                region.name = format!("{name}.docc.{count}");
                self.adopt(region, count)
            })?;
        }
        rewrite_for_target(context, &settings.target, &mut sdfg)?;
        // Only now is it known what the dispatchers have added.
        if can_refuse(&sdfg) && function.value().is_declaration() {
            let cause = "has a guard or a heap array, but no original to fall back on";
            return Err(Failure::Fatal(format!("its helper `{}` {cause}", sdfg.name)));
        }
        environment.dumper.dump(1, "replace", &sdfg);
        sdfg.name += ".docc";
        let replaced = self.answer.function;
        let description = describe(replaced, replaced.location(), 0, "Replaced");
        emit_function(&self.generator.request(&sdfg, function, &description))
    }

    fn environment(&self, name: &str) -> Environment<'_> {
        Environment::new(self.host, self.session, self.answer.function, name)
    }

    /// Returns the names of the functions that try the region: on a device, and on the host.
    fn adopt(&self, mut region: Sdfg, number: usize) -> Outcome<Vec<String>> {
        let (replaced, mut names, mut device_verdict) = (self.answer.function, Vec::new(), None);
        if self.session.offloader().is_some() {
            let environment = self.environment(&format!("{}.gpu", region.name));
            device_verdict = match self.catching(|| offload_nest(&region, &environment))? {
                Some(Ok((sdfg, scheduled))) => {
                    names.push(self.emit(&sdfg, &scheduled, number)?);
                    Some(scheduled.verdict)
                }
                other => other.and_then(Result::err),
            };
        }
        let environment = self.environment(&region.name);
        let verdict = match self.catching(|| schedule_nest(&mut region, &environment))? {
            Some(Ok(verdict)) => {
                let scheduled = verdict.into();
                names.push(self.emit(&region, &scheduled, number)?);
                scheduled.verdict
            }
            Some(Err(verdict)) => verdict,
            None => return Ok(names),
        };
        for verdict in offload::verdicts(device_verdict, verdict) {
            Remark { at: replaced.location(), verdict }.emit(self.host, replaced);
        }
        Ok(names)
    }

    /// `None` after a bug, which is docc's and not the plugin's. The loop is still right as written.
    fn catching<T>(
        &self,
        work: impl FnOnce() -> Result<T, Stop>,
    ) -> Outcome<Option<Result<T, Verdict>>> {
        let outcome = crate::failure::catch(|| match work() {
            Ok(done) => Ok(Ok(done)),
            Err(Stop::Refused(verdict)) => Ok(Err(verdict)),
            Err(Stop::Failed(failure)) => Err(failure),
        });
        if let Err(Failure::Internal(problem)) = &outcome {
            crate::unit::report(self.host, &self.session.settings, self.answer.function, problem);
            return Ok(None);
        }
        outcome.map(Some)
    }

    fn emit(&self, region: &Sdfg, scheduled: &Scheduled, number: usize) -> Outcome<String> {
        let (replaced, mut signature) = (self.answer.function, region.signature());
        signature.results.insert(0, Type::BOOL);
        let attempt = declare_function(replaced, &format!("{}.try", region.name), &signature);
        let description =
            describe(replaced, replaced.location(), number, offload::summary(scheduled));
        let request = self.generator.request(region, attempt, &description);
        emit_attempt(&Request { offloaded: scheduled.offloaded.as_ref(), ..request })?;
        Ok(attempt.name())
    }
}
