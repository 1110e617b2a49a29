//! What iteration `i` does with its value `v`. The prelude describes the arrays.
//!
//! `§` sets apart what goes before the loop, inside it and after it.

pub const PLAIN: &[&str] = &[
    "y[«i‼i / 2¦n - 1 - i»] «=¦=¦+=» v;",
    "y[i] = v;",
    "«y‼x»[i] = v; «¦out[i] = v > 0 ? i : key[i];¦result = v;¦if (v > (T)0.5) result = i;»",
    "if (v «>¦<» (T)0.3) y[i] = v; «¦else out[i] = n - 1 - i;»",
    "«out[i] = CELL(v, n);¦points[i].«c‼a» = v;¦FOR(k, 0, m) z[i * m + k] += v / (k + 1);¦bytes[i] = CELL(v, BYTES);»",
];

pub const DISTINCT: &[&str] = &[
    "y[«order[i]¦order[n - 1 - i]¦order[order[i]]‼key[i]¦order[i] / 2»] «=¦+=» v;",
    "I to = order[i]; FOR(k, 0, m) y[to] = y[«to‼order[i / 2]»] / 3 + v; «¦out[to] = i;‼order[to] = i;»",
    "I to = order[i]; FOR(k, 0, m) z[to * «m‼(m - 1)» + k] «= v + k¦+= v / (k + 1)»;",
    "if («v > 0¦IS_INDEX(maybe[i])») y[order[i]] = v;",
    "if (IS_INDEX(maybe[i])) y[«order[maybe[i]]¦maybe[i]»] = v;",
    "points[order[i]].a = v, points[«order‼key»[i]].«b¦a» = -v;",
    "«FOR¦DOWN»(e, start[i], start[i + 1]) w[«e‼e / 2»] = w[«e‼start[i] / 2»] * v + «1¦x[col[e]]»;",
    "T sum = 1; FOR(e, start[i], start[i + 1]) sum += w[e] * w[e];
     FOR(e, start[i], «start[i + 1]‼start[MIN(i + 2, n)]») w[e] /= sum + v;",
    "FOR(k, 0, (J)start[i + 1] - (J)start[i]) «rows[i][k]¦w[start[i] + k]» += v / (k + 1);",
    "FOR(e, start[i], start[i + 1]) y[adjacent[e]] = v;",
];

pub const ORDERED: &[&str] = &[
    "«result += v¦result -= v * x[i]¦result = result * (T)0.9 + v¦result *= 1 + v / 999¦if (v > (T)0.4) result += v»; «¦y[i] = v;¦y[i] = result;»",
    "*total += v; «¦y[i] = v;¦if (v > 0) *where = i;‼y[i] = *total;»",
    "T squares = 0; int count = 0; §
     result += v; if (v > x[i]) squares += v * v, count++; «‼if (result > 40) result = 0;» §
     *total = squares, note = count;",
    "T lost = 0; § T term = v - lost, sum = result + term; lost = sum - result - term, result = sum; §",
    "y[«key[i]¦i % 3 % n¦CELL(v, n)¦i / 4»] «+=¦-=» v; «¦y[0] /= 2;¦result += v;‼result += y[i];»",
    "FOR(e, start[i], start[i + 1]) «¦if (w[e] > 0)» { T part = F(sin)(v * w[e]); y[adjacent[e]] += part; «¦y[i] -= part;¦result += part;» }",
    "FOR(k, i + 1, MIN(n, i + «9¦m»)) {
       T apart = x[k] - «x‼y»[i];
       «¦if (apart > (T)0.5) continue;»
       T force = F(exp)(-apart * apart) * v;
       y[i] += force, y[k] -= force; «¦result += force * apart;»
     }",
    "FOR(k, 0, m) work[k] += v * z[i * m + k];",
    "J kept = 0; § if (v > (T)0.5) y[kept++] = v; § note = kept;",
    "unsigned seed = 1; § seed = seed * 1103515245 + «12345‼(v > 0)»; result += F(cos)(v + (seed >> 24)); § note = seed;",
];

pub const HISTOGRAM: &[&str] = &[
    "bins[«bytes[i]¦key[i]¦CELL(v, BYTES)¦(unsigned)maybe[i] % 100¦bytes[i] >> 4¦key[order[i]]»]«++¦--¦ += divisor[i]¦ |= 1 << i % 7¦ ^= bytes[i]¦ &= ~(1 << i % 5)‼ = i % 100»;",
    "«¦if (v > 0)» tally[bytes[i]]«++¦ += i % 9»; «¦y[i] = v;¦note++;‼y[i] = tally[bytes[i]];»",
    "if (IS_INDEX(maybe[i])) bins[maybe[i]]++; «¦else bins[0]«--‼ = 0»;»",
    "bins[bytes[i] & 63]++; «bins[64 + key[i] % 64] += 2¦tally[bytes[i]]++‼bins[key[i] % 64] ^= 5¦bins[bytes[i] / 4] /= 2»;",
    "B *bin = bins + key[i], value = «bytes[i]¦divisor[i]»; «if (value > *bin) *bin = value¦*bin = MIN(*bin, value)‼if (*bin < 120) ++*bin»;",
    "FOR(e, start[i], start[i + 1]) bins[adjacent[e]«¦ % 8»]++;",
    "FOR(k, 0, m) bins[k * 16 + CELL(z[i * m + k], 16)]++;",
    "unsigned counts[BYTES] = {0}; § counts[«bytes[i]¦CELL(v, BYTES)»]++; § FOR(k, 0, BYTES) bins[k] = counts[k] % 100;",
    "bins[key[i]]++, y[key[i]] += v;",
];

pub const SEARCH: &[&str] = &[
    "T best = «INFINITY¦-INFINITY¦0¦*total¦n ? x[0] : 0»; J best_at = -1; §
     if («v < best¦v > best¦v <= best¦v >= best¦!(v >= best)¦!(best > v)¦best_at < 0 || v < best‼v < best - (T)0.01¦F(fabs)(v) > best¦v != best»)
       best = v, best_at = i«¦, result = x[n - 1 - i]‼, result += 1¦, y[i] = v»; §
     *total = best, note = best_at;",
    "result = «0¦-(T)0¦*total»; §
     result = «v < result ? v : result¦result < v ? result : v¦v >= result ? v : result¦result > v ? result : v¦F(fmax)(F(fabs)(v), F(fabs)(result))»;
     «¦y[i] = v;‼y[i] = result;» §",
    "J best_at = 0; § if (x[i] «<¦>¦<=¦>=» x[best_at]) best_at = i; «¦y[i] = v;» § note = best_at;",
    "if (v «<¦>=» *total) *total = v, *where = i;",
    "T least = 9, most = -9; J least_at = 0, most_at = 0; §
     if (v < least) least = v, least_at = i; «‼else» if (v «>¦>=» «most‼least») most = v, most_at = i; §
     result = least, *total = most, note = least_at * 99991L + most_at;",
    "«int¦unsigned¦long» best = «3¦0»; §
     «¦if (v > 0)» if (divisor[i] «<¦>¦<=¦>=» best) best = divisor[i], result = «v¦i»; § note = best;",
    "T best = 0; J best_at = 0; §
     FOR(k, 0, m) if (z[i * m + k] * v «>¦>=» best) best = z[i * m + k] * v, best_at = i * m + k; §
     result = best, note = best_at;",
    "T best = 9; § if (v < best«¦ && IS_INDEX(maybe[i])») { best = v; if (IS_INDEX(maybe[i])) result = x[maybe[i]]; } § *total = best;",
    "T best = 9; J best_at = -1; §
     if (v < best || (v == best && «i > best_at¦best_at >= 0 && key[i] < key[best_at]»)) best = v, best_at = i; §
     result = best, note = best_at;",
];
