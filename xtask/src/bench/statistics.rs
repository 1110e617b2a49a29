//! The ways in which many figures become one. Each gives nothing for no figures.

pub fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logs = ratios.iter().map(|ratio| ratio.ln());
    (!ratios.is_empty()).then(|| (logs.sum::<f64>() / ratios.len() as f64).exp())
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    Some(sorted[last / 2].midpoint(sorted[last.div_ceil(2)]))
}

/// The three lowest ratios with their names, as a phrase.
pub fn lowest(ratios: impl Iterator<Item = (String, f64)>) -> Option<String> {
    let mut ratios: Vec<_> = ratios.collect();
    ratios.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let named = ratios.iter().take(3).map(|(name, ratio)| format!("{name} {ratio:.2}x"));
    named.reduce(|list, next| format!("{list}, {next}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_median_ignores_outliers() {
        assert_eq!(median(&[90.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[90.0, 1.0, 2.0, 3.0]), Some(2.5));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn only_the_lowest_three_are_listed() {
        let ratios = [("a", 4.0), ("b", 0.5), ("c", 9.0), ("d", 1.0)];
        let list = lowest(ratios.into_iter().map(|(name, ratio)| (name.into(), ratio)));
        assert_eq!(list.unwrap(), "b 0.50x, d 1.00x, a 4.00x");
    }
}
