//! The transient arrays that stand for what a loop's body allocates.

use docc_opt::access::accesses;
use docc_opt::bounds::{Scope, greatest, non_negative};
use docc_opt::{Refusal, Variables, is_scheduled, private_arrays};
use docc_sdfg::{Condition, ContainerId, Expr, OperationKind, Reason, Sdfg, Storage, visit};

fn local_arrays(sdfg: &Sdfg) -> Variables {
    let all = sdfg.containers.iter();
    let local =
        all.filter(|(_, one)| one.name.ends_with(Storage::LOCAL) && one.storage.is_transient());
    local.map(|(id, _)| id).collect()
}

fn unknown_size(sdfg: &Sdfg, array: ContainerId) -> Refusal {
    let array = match sdfg.containers[array].name.trim_end_matches(Storage::LOCAL) {
        name if name.starts_with("call") || ["", "vla"].contains(&name) => "an array".into(),
        name => format!("`{name}`"),
    };
    Refusal::UnknownSize { array }
}

/// Makes each as large as any iteration needs it.
pub fn bound_sizes(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let mut arrays = local_arrays(sdfg);
    arrays.retain(|&array| sdfg.storage(array).on_heap().is_some());
    if arrays.is_empty() {
        return Ok(());
    }
    let operations = visit::operations(&sdfg.body).into_iter();
    let is_fresh =
        operations.flat_map(|one| one.memlets().map(|_| one.kind == OperationKind::Fresh));
    let all = accesses(&sdfg.body, &Scope::default()).into_iter().zip(is_fresh);
    let births: Vec<_> = all.filter_map(|(access, is_fresh)| is_fresh.then_some(access)).collect();
    let parameters = sdfg.parameters();
    for array in arrays {
        let (mut sizes, mut natural) = (vec![Expr::default()], Vec::new());
        for birth in births.iter().filter(|birth| birth.memlet.base == array) {
            let (scope, bytes) = (&birth.scope, &birth.memlet.subset.bytes);
            let bounds =
                scope.lower_bound(bytes, &mut natural).zip(scope.upper_bound(bytes, &mut natural));
            let (least, most) = bounds.ok_or_else(|| unknown_size(sdfg, array))?;
            natural.push(least);
            sizes.push(most);
        }
        let is_closed = |expr: &Expr| expr.symbols().is_subset(&parameters);
        let bytes =
            greatest(sizes).filter(|bytes| is_closed(bytes) && natural.iter().all(is_closed));
        let bytes = bytes.ok_or_else(|| unknown_size(sdfg, array))?;
        let natural = Condition::all(natural.into_iter().map(|expr| non_negative(sdfg, expr)));
        sdfg.assume(Reason::NoWrap, natural);
        sdfg.containers[array].storage = Storage::Scratch { bytes, is_shared: false };
    }
    Ok(())
}

/// After scheduling. Returns whether there are any.
pub fn check_owners(sdfg: &Sdfg) -> Result<bool, Refusal> {
    let arrays = local_arrays(sdfg);
    // They are allocated after the guard, and a worker knows only its own.
    let mut strays = Variables::new();
    sdfg.assumptions.iter().for_each(|one| strays.extend(visit::read(one.inspection())));
    for shared in visit::loops(&sdfg.body).into_iter().filter(|&one| is_scheduled(one)) {
        strays.extend(&visit::read(&shared.body) - &private_arrays(shared));
    }
    match strays.intersection(&arrays).find(|&&array| sdfg.storage(array).on_heap().is_some()) {
        Some(_) => Err(Refusal::NoGain),
        None => Ok(!arrays.is_empty()),
    }
}
