//! One function. Each loop is tried as a region, and where that fails, the loops inside it are.

use crate::generate::{Generator, describe};
use crate::pipeline::{self, Environment, Stop};
use crate::remarks::{Remark, Verdict};
use crate::session::Session;
use docc_codegen::{Call, Description};
use docc_lift::{Region, Unliftable};
use docc_llvm::{ControlFlow, DebugLocation, Function, Host, NaturalLoop, Value};
use docc_plugin::Outcome;
use docc_sdfg::Sdfg;
use std::collections::HashSet;

const MAX_FUSED: usize = 4;

pub struct Job<'a> {
    pub host: &'a Host,
    pub session: &'a Session,
    pub original: Function,
}

struct Accepted {
    sdfg: Sdfg,
    region: Region,
    start: Option<DebugLocation>,
    description: Description,
}

/// A cheap test that may err towards yes: some branch goes to an earlier block.
pub fn has_loop(function: Function) -> bool {
    let mut seen = HashSet::new();
    function.blocks().into_iter().any(|block| {
        seen.insert(block);
        block.successors().iter().any(|next| seen.contains(next))
    })
}

impl Job<'_> {
    /// Returns an improved copy, or `None`. Either way it may have added functions to the module.
    pub fn run(&self) -> Outcome<Option<Function>> {
        let flow = ControlFlow::of(self.host, self.original);
        // Such a cycle is no loop to LLVM, so nothing below would mention it.
        for &block in flow.order.iter().filter(|&&block| flow.loops_around(block).next().is_none())
        {
            if block.successors().into_iter().any(|next| flow.is_irreducible(block, next)) {
                let at = block.terminator().and_then(Value::location);
                Remark { at, verdict: Unliftable::Irreducible.into() }
                    .emit(self.host, self.original);
            }
        }
        if flow.loops.is_empty() {
            return Ok(None);
        }
        if let Err(reason) = docc_lift::check_function(self.host, self.original) {
            let remark = |nest: &NaturalLoop| Remark {
                at: nest.start,
                verdict: Verdict::from(reason.clone()),
            };
            flow.children(None)
                .map(remark)
                .for_each(|remark| remark.emit(self.host, self.original));
            return Ok(None);
        }
        let copy = self.original.duplicate();
        let flow = docc_lift::prepare(self.host, self.original, copy);
        let (mut accepted, mut remarks, mut maps) = (Vec::new(), Vec::new(), Vec::new());
        let mut waiting: Vec<&NaturalLoop> = flow.children(None).collect();
        waiting.reverse();
        while let Some(candidate) = waiting.pop() {
            let verdict = match self.attempt(&flow, candidate, "", pipeline::run) {
                Ok((region, verdict)) => {
                    maps.extend((verdict.name == "Parallel").then_some(candidate));
                    accepted.push(region);
                    verdict
                }
                Err(Stop::Refused(verdict)) => {
                    let inner: Vec<_> = flow.children(Some(candidate.header)).collect();
                    waiting.extend(inner.into_iter().rev());
                    verdict
                }
                Err(Stop::Failed(problem)) => return Err(problem),
            };
            remarks.push(Remark { at: candidate.start, verdict });
        }

        for (region, verdict) in self.fuse(&flow, &maps)? {
            remarks.push(Remark { at: region.start, verdict });
            // It goes in front of its loops' own regions, which run if it cannot.
            accepted.insert(0, region);
        }

        let generator = Generator::new(self.session);
        accepted.iter().try_for_each(|region| insert(&generator, copy, region))?;
        let name = self.original.name();
        assert!(
            !self.session.settings.faulty.iter().any(|pattern| pattern.is_match(&name)),
            "asked for by -docc-inject-panic"
        );
        if !accepted.is_empty() {
            generator.finish(copy.followers().into_iter().chain([copy]))?;
        }
        remarks.iter().for_each(|remark| remark.emit(self.host, self.original));
        Ok((!accepted.is_empty()).then_some(copy))
    }

    /// Tries each run of neighbouring maps as one region, the longest first.
    fn fuse(
        &self,
        flow: &ControlFlow,
        mut maps: &[&NaturalLoop],
    ) -> Outcome<Vec<(Accepted, Verdict)>> {
        let mut fused = Vec::new();
        while maps.len() >= 2 {
            let mut taken = 1;
            for length in (2..=maps.len().min(MAX_FUSED)).rev() {
                let Some(run) = flow.run_of(&maps[..length]) else { continue };
                match self.attempt(flow, &run, ".fused", pipeline::run_fused) {
                    Ok(region) => fused.push(region),
                    Err(Stop::Refused(_)) => continue,
                    Err(Stop::Failed(problem)) => return Err(problem),
                }
                taken = length;
                break;
            }
            maps = &maps[taken..];
        }
        Ok(fused)
    }

    fn attempt(
        &self,
        flow: &ControlFlow,
        candidate: &NaturalLoop,
        suffix: &str,
        run: fn(&mut Sdfg, &Environment) -> Result<Verdict, Stop>,
    ) -> Result<(Accepted, Verdict), Stop> {
        let number =
            1 + flow.loops.iter().take_while(|other| other.header != candidate.header).count();
        let name = format!("{}.docc.{number}{suffix}", self.original.name());
        let (mut sdfg, region) = docc_lift::lift(self.host, flow, candidate, &name)?;
        let environment = Environment::new(self.host, self.session, self.original, &name);
        let verdict = run(&mut sdfg, &environment)?;
        let description = describe(self.original, candidate.start, number, &verdict.name);
        Ok((Accepted { sdfg, region, start: candidate.start, description }, verdict))
    }
}

fn insert(generator: &Generator, copy: Function, accepted: &Accepted) -> Outcome {
    let Accepted { sdfg, region, start, description } = accepted;
    region.splice(|builder, original| {
        let (arguments, type_tags) = (&region.arguments, &region.type_tags);
        docc_codegen::emit_region(
            &generator.request(sdfg, copy, description),
            &Call { builder, original, arguments, location: *start, type_tags },
        )
    })
}
