//! One function. Each loop is tried as a region, and where that fails, the loops inside it are.

use crate::generate::{Generator, describe, shrink_if_unoptimised};
use crate::offload;
use crate::pipeline::{self, Environment, Finish, Scheduled, Stop};
use crate::remarks::{Remark, Verdict};
use crate::session::Session;
use docc_codegen::{Call, Description, Request};
use docc_lift::{Form, Region, Summaries, Triage, Twin, Unliftable};
use docc_llvm::{ControlFlow, DebugLocation, Function, Host, NaturalLoop, Value};
use docc_opt::{Footprint, Written};
use docc_plugin::{Improvement, Outcome, PLAIN_TRANSFERS};
use docc_sdfg::Sdfg;

const MAX_JOINED: usize = 4;
const MAX_TWINS: usize = 4;

pub struct Job<'a> {
    pub host: &'a Host,
    pub session: &'a Session,
    pub original: Function,
    pub summaries: Summaries<'a>,
    pub triage: Option<&'a Triage<'a>>,
}

struct Accepted {
    sdfg: Sdfg,
    offloaded: Option<Sdfg>,
    reference: Result<Sdfg, &'static str>,
    written: Written,
    region: Region,
    start: Option<DebugLocation>,
    description: Description,
}

#[derive(Default)]
struct Findings {
    offloaded: Vec<Accepted>,
    on_host: Vec<Accepted>,
    remarks: Vec<Remark>,
}

/// The remarks for a function in which no loop is worth a closer look. `None` if one is.
pub fn early_refusals(
    host: &Host,
    triage: Option<&Triage>,
    function: Function,
    flow: &ControlFlow,
) -> Option<Vec<Remark>> {
    if flow.loops.is_empty() {
        return Some(Vec::new());
    }
    if let Err(reason) = docc_lift::check_function(host, function) {
        let remark = |nest: &NaturalLoop| Remark { at: nest.start, verdict: reason.clone().into() };
        return Some(flow.children(None).map(remark).collect());
    }
    let dismissed = |one: &NaturalLoop| {
        Some(Remark { at: one.start, verdict: triage?.dismiss(function, flow, one)?.into() })
    };
    let remarks = flow.loops.iter().map(dismissed).collect::<Option<Vec<_>>>();
    remarks.filter(|_| !flow.loops.iter().any(docc_lift::has_callback))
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
        if let Some(remarks) = early_refusals(self.host, self.triage, self.original, &flow) {
            remarks.iter().for_each(|remark| remark.emit(self.host, self.original));
            return Ok(None);
        }
        let last_before = self.host.module().last_function().expect("there is the original");
        let (generator, mut copy) = (Generator::new(self.session), self.original.duplicate());
        let mut flow =
            docc_lift::prepare(&self.summaries, self.triage, copy, self.session.settings.inlines);
        let across_calls = self.offload_across_calls(&generator, &mut copy, &mut flow)?;
        let Findings { offloaded, on_host, mut remarks } = self.search(&flow)?;
        let is_changed = !(across_calls.is_empty() && offloaded.is_empty() && on_host.is_empty());
        remarks.retain(|remark| across_calls.iter().all(|other| other.at != remark.at));
        remarks.extend(across_calls);
        // Of two regions at one loop, the earlier goes in front, and the later runs if it cannot.
        let accepted: Vec<Accepted> = offloaded.into_iter().chain(on_host).collect();

        accepted.iter().try_for_each(|region| insert(&generator, copy, region))?;
        self.summaries.erase_copies();
        let name = self.original.name();
        assert!(
            !self.session.settings.faulty.iter().any(|pattern| pattern.is_match(&name)),
            "asked for by -docc-inject-panic"
        );
        if is_changed {
            generator.finish(last_before.followers().into_iter())?;
            last_before
                .followers()
                .into_iter()
                .for_each(|added| shrink_if_unoptimised(self.host, added));
        }
        remarks.iter().for_each(|remark| remark.emit(self.host, self.original));
        Ok(is_changed.then_some(copy))
    }

    fn dismissal(&self, flow: &ControlFlow, candidate: &NaturalLoop) -> Option<Verdict> {
        self.triage?.dismiss(self.original, flow, candidate).map(Verdict::from)
    }

    /// Whether arrays may stay on a device from one loop to the next.
    fn keeps_arrays(&self) -> bool {
        self.session.offloader().is_some()
            && !self.session.context.options.given().is_set(PLAIN_TRANSFERS)
    }

    /// Offers a device the loops around `noinline` calls, so that arrays stay there between the calls.
    /// Each is tried on a further copy, which takes the place of `copy` if that works out.
    fn offload_across_calls(
        &self,
        generator: &Generator,
        copy: &mut Function,
        flow: &mut ControlFlow,
    ) -> Outcome<Vec<Remark>> {
        let (mut remarks, mut position, mut tried) = (Vec::new(), 0, 0);
        let is_wanted = self.keeps_arrays() && self.session.settings.inlines;
        while is_wanted && position < flow.loops.len() && tried < MAX_TWINS {
            let (around, own) = (&flow.loops[position], position);
            position += 1;
            if !docc_lift::deserves_twin(self.host, around) {
                continue;
            }
            tried += 1;
            let trial = copy.duplicate();
            let Some(verdict) = self.offload_twin(generator, trial, own)? else {
                self.host.erase(&[trial]);
                continue;
            };
            remarks.push(Remark { at: around.start, verdict });
            let is_inside = |inner: &&NaturalLoop| flow.contains(around, inner.header);
            position += flow.loops[position..].iter().take_while(is_inside).count();
            self.host.erase(&[std::mem::replace(copy, trial)]);
            *flow = docc_lift::prepare(&self.summaries, self.triage, trial, true);
        }
        Ok(remarks)
    }

    fn offload_twin(
        &self,
        generator: &Generator,
        trial: Function,
        position: usize,
    ) -> Outcome<Option<Verdict>> {
        let Some(twin) = Twin::add(&self.summaries, trial, position) else {
            return Ok(None);
        };
        let Some((root, to_loop)) = twin.root().zip(twin.way_to_loop()) else { return Ok(None) };
        let (Some(accepted), verdict) =
            self.attempt(&twin.flow, root, ".calls", offload::run_across_calls)?
        else {
            return Ok(None);
        };
        insert(generator, trial, &accepted)?;
        twin.remove(accepted.region.way_in, to_loop);
        Ok(Some(verdict))
    }

    fn search(&self, flow: &ControlFlow) -> Outcome<Findings> {
        let (mut found, mut maps, mut on_device) = (Findings::default(), Vec::new(), Vec::new());
        let has_device = self.session.offloader().is_some();
        // Each with whether it is for the device to try.
        let mut waiting: Vec<_> = flow.children(None).map(|outer| (outer, has_device)).collect();
        waiting.reverse();
        while let Some((candidate, is_offered)) = waiting.pop() {
            let (at, mut device_verdict) = (candidate.start, None);
            if is_offered {
                let (region, verdict) = self.attempt(flow, candidate, ".gpu", offload::run)?;
                on_device.extend(region.is_some().then_some(candidate));
                found.offloaded.extend(region);
                device_verdict = Some(verdict);
            }
            let (region, verdict) = match self.dismissal(flow, candidate) {
                Some(verdict) => (None, verdict),
                None => self.attempt(flow, candidate, "", pipeline::run)?,
            };
            if region.is_none() {
                let is_offered = device_verdict.as_ref().is_some_and(|one| !one.is_optimised);
                let inner: Vec<_> = flow.children(Some(candidate.header)).collect();
                waiting.extend(inner.into_iter().rev().map(|inner| (inner, is_offered)));
            }
            maps.extend((verdict.name == Improvement::PARALLEL).then_some(candidate));
            found.on_host.extend(region);
            let verdicts = offload::verdicts(device_verdict, verdict);
            found.remarks.extend(verdicts.into_iter().map(|verdict| Remark { at, verdict }));
        }
        let fused = self.join(flow, &maps, ".fused", pipeline::run_fused, &mut found.remarks)?;
        found.on_host.splice(..0, fused);
        on_device.retain(|_| self.keeps_arrays());
        let together =
            self.join(flow, &on_device, ".together", offload::run_together, &mut found.remarks)?;
        found.offloaded.splice(..0, together);
        Ok(found)
    }

    /// Tries each run of neighbouring loops as one region, the longest first.
    fn join<T: Into<Scheduled>>(
        &self,
        flow: &ControlFlow,
        mut loops: &[&NaturalLoop],
        suffix: &str,
        stages: Finish<T>,
        remarks: &mut Vec<Remark>,
    ) -> Outcome<Vec<Accepted>> {
        let mut joined = Vec::new();
        while loops.len() >= 2 {
            let mut taken = 1;
            for length in (2..=loops.len().min(MAX_JOINED)).rev() {
                let Some(run) = flow.run_of(&loops[..length]) else { continue };
                let (Some(region), verdict) = self.attempt(flow, &run, suffix, stages)? else {
                    continue;
                };
                remarks.push(Remark { at: region.start, verdict });
                joined.insert(0, region);
                taken = length;
                break;
            }
            loops = &loops[taken..];
        }
        Ok(joined)
    }

    fn attempt<T: Into<Scheduled>>(
        &self,
        flow: &ControlFlow,
        candidate: &NaturalLoop,
        suffix: &str,
        stages: Finish<T>,
    ) -> Outcome<(Option<Accepted>, Verdict)> {
        let number =
            1 + flow.loops.iter().take_while(|other| other.header != candidate.header).count();
        let name = format!("{}.docc.{number}{suffix}", self.original.name());
        // Only a single loop for the host's processors has the stages that resolve marks.
        let is_plain = suffix.is_empty() && !self.session.settings.roundtrip;
        let form = if is_plain { Form::Marked(&self.summaries) } else { Form::Literal };
        let (mut sdfg, region) = match docc_lift::lift(self.host, flow, candidate, &name, form) {
            Ok(lifted) => lifted,
            Err(reason) => return Ok((None, reason.into())),
        };
        let environment = Environment::new(self.host, self.session, self.original, &name);
        sdfg.original.foldable_results =
            region.foldable_results(self.original, environment.has_fma);
        let scheduled: Scheduled = match stages(&mut sdfg, &environment) {
            Ok(scheduled) => scheduled.into(),
            Err(Stop::Refused(verdict)) => return Ok((None, verdict)),
            Err(Stop::Failed(problem)) => return Err(problem),
        };
        let start = candidate.start;
        let description = describe(self.original, start, number, offload::summary(&scheduled));
        let mut analysed = environment.analysed.take().expect("the stages have run");
        if let Some(recorder) = &self.session.settings.recorder {
            recorder.add_region(self.original, start, &description, [&analysed, &sdfg]);
        }
        docc_opt::rows::load_row_pointers(&mut analysed);
        // Here its calls still have their summaries.
        let written = Footprint::of(&analysed).written();
        let reference = match self.session.settings.roundtrip {
            true => Err("it is not scheduled"),
            false => pipeline::reference(analysed),
        };
        let Scheduled { verdict, offloaded } = scheduled;
        Ok((
            Some(Accepted { sdfg, offloaded, reference, written, region, start, description }),
            verdict,
        ))
    }
}

fn insert(generator: &Generator, copy: Function, accepted: &Accepted) -> Outcome {
    let Accepted { sdfg, offloaded, reference, written, region, start, description } = accepted;
    region.splice(|builder, original| {
        let (arguments, type_tags) = (&region.arguments, &region.type_tags);
        let written_types = region.written_types.as_deref();
        docc_codegen::emit_region(
            &Request {
                offloaded: offloaded.as_ref(),
                reference: reference.as_ref().map_err(|obstacle| *obstacle),
                ..generator.request(sdfg, copy, description)
            },
            &Call {
                builder,
                original,
                arguments,
                location: *start,
                type_tags,
                written: *written,
                written_types,
            },
        )
    })
}
