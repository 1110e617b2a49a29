//! The ways in which iteration `i` works on its value `v`. The prelude describes the arrays.
//!
//! `§` sets apart what goes before the loop, inside it and after it.

pub const PLAIN: &[&str] = &[
    "v = v * (T)0.7 + «1¦x[n - 1 - i]¦z[i * m]¦*total‼y[i / 2]»;",
    "«FOR¦FOR¦DOWN»(k, 0, m) v += z[i * m + k] * «v¦work[k]¦(T)0.3»;",
];

/// Enough to be worth computing apart from what is then done in order.
pub const EXPENSIVE: &[&str] = &[
    "v = F(exp)(-v * v) * F(sin)(«3 * v¦x[n - 1 - i]‼y[i / 2]¦*total»);",
    "v = F(log)(«2 + v¦1 + v * v‼v») + F(«cos¦tanh¦atan»)(v);",
    "FOR(k, 0, m) v += F(«exp¦cos»)(z[i * m + k]) / (2 + k);",
    "FOR(k, 0, «m¦20») v = v / (2 + v * v) + F(sqrt)(2 + z[i * m + k % m]);",
];

pub const OPAQUE: &[&str] = &[
    "T square = 1 + v * v; int left = «20¦steps»;
     while (F(fabs)(v * v - square) > (T)1e-3 && left-- > 0) v = (v + square / v) / 2;",
    "for (unsigned c = «bytes[i]¦i % 500» + 1; c != 1; c = c & 1 ? 3 * c + 1 : c / 2)
       v = v * (T)0.9 + «(T)0.01¦c % 3»;",
    "FOR(k, 0, m) {
       if (z[i * m + k] > «(T)0.6¦v») «break¦continue¦{ v = -v; break; }»;
       v += z[i * m + k] * «v¦x[i]‼y[k % n]»;
     }",
    "FOR(k, 0, «*bound¦MIN(n, bytes[i] % 9)¦MIN(key[i], 20)») v = v / 2 + «x[k]¦x[n - 1 - k]‼y[k]»;",
    "J k = 0; do v += z[i * m + k] / 3; while (++k < m && v < «(T)0.5¦x[i]»); v += k;",
    "__label__ found;
     FOR(k, 0, m) FOR(l, 0, «k¦m¦radius») {
       if (z[i * m + k] * l > 2) goto found;
       v += z[i * m + k] / (l + 1);
     }
     v = -v; found:;",
    "J k = i; while (k < n«¦ - 1» && «x[k] < (T)0.5¦bytes[k] > 60‼y[k] < (T)0.5») k++; v += k - i;",
    "FOR(k, 0, m) switch ((bytes[i] + k) % 5) {
       case 0: v += 1; «break;¦» case 1: v *= z[i * m + k]; break; case 3: continue; default: v /= 3;
     }",
];

pub const INDIRECT: &[&str] = &[
    "«FOR¦FOR¦DOWN»(e, start[i], start[i + 1]) v += «w[e] * ¦»«x[col[e]]¦x[near[adjacent[e]]]‼y[adjacent[e]]»;",
    "for (I e = start[i], end = start[i + 1]; e < end; e++) {
       T apart = x[col[e]] - x[i];
       if (apart «>¦<» (T)0.5) «continue¦break»;
       v += apart / (1 + apart * apart);
     }",
    "I *at = col + start[«i¦order[i]»], *end = MIN(at + 9, col + start[i + 1]);
     while (at < end) v += x[*at++] / 3;",
    "T *row = rows[i]; FOR(k, 0, (J)start[i + 1] - (J)start[i]) v += row[k] / «(k + 1)¦x[col[start[i] + k]]»;",
    "v = v / 3 + «x[near[i]]¦x[near[order[i]]]¦x[near[key[order[i]]]]¦x[col[key[i]]]‼y[order[i]]» / x[i];",
    "FOR(k, 0, m) v += z[«order¦key»[i] * m + k] «* x[near[i]]¦/ (k + 2)»;",
    "J cell = CELL(v, n); v = «x[cell]¦x[near[cell]]¦w[cell]‼y[cell]» / (2 + v) + x[«cell / 2¦MIN(cell + 1, n - 1)»];",
    "v /= 2 + x[«bytes[i] % n¦(unsigned)maybe[i] % n¦MIN(bytes[i], n - 1)¦key[i] & (n - 1)¦key[i] >> 1»];",
    "J low = 0, high = n - 1;
     while (high - low > 1) { J middle = (low + high) / 2; if («x¦w‼y»[middle] > v) high = middle; else low = middle; }
     v = (v - x[low]) / (3 + x[«high¦near[high]»]);",
    "for (I at = «next[i]¦i¦order[i]»; at != NONE; at = next[at]) v = v / 2 + «x[at]¦x[near[at]]‼y[at]»;",
    "for (struct node *at = «nodes + i¦nodes[i].next¦nodes + key[i]»; at; at = at->next) {
       v = v / 2 + *at->at; «¦if (v > (T)0.8) break;»
     }",
    "I at = i; FOR(k, 0, «3¦steps») at = «order¦key»[at]; v += x[«at¦near[at]»] / 3;",
    "if (IS_INDEX(maybe[i])) v /= 2 + x[«maybe[i]¦near[maybe[i]]¦col[maybe[i]]»]; «¦else v = -v;»",
    "FOR(k, i, MIN(n, i + m)) { if (!IS_INDEX(maybe[k])) «break¦continue»; v += x[near[maybe[k]]] / 3; }",
    "if (divisor[i] > 0) v += x[near[(n - 1) / divisor[i]]] / 3;",
    "I found[4]; FOR(k, 0, 4) found[k] = near[(i + k) % n]; FOR(k, 0, m) v += x[found[(k + i) % 4]] / 3;",
];

/// Each declares `scratch`, for [`SCRATCH_USES`] to take the place of `@`.
pub const LASTING_SCRATCH: &[&str] = &[
    "T scratch[MAX_M] = {0}; § @ § «¦result += scratch[m / 2];»",
    "T *scratch = «work¦shared_scratch»; § @ §",
    "static T scratch[MAX_M]; § @ § «¦result += scratch[0];»",
    "T *scratch = malloc(m * sizeof(T)); FOR(k, 0, m) scratch[k] = work[k]; § @ § «¦result += scratch[m - 1];» free(scratch);",
];

pub const SCRATCH_USES: &[&str] = &[
    "FOR(k, «0‼1¦i % 2», «m‼m - 1¦MIN(m, key[i])») «‼if (z[i * m + k] > v)» scratch[k] = z[i * m + k] * v«‼ + scratch[k] / 4»;
     FOR(k, 0, m) v += scratch[«k¦m - 1 - k¦(k + bytes[i]) % m»] / (k + 2);",
    "«memset(scratch, 0, m * sizeof(T));¦FOR(k, 0, m) scratch[k] = 0;‼if (i % 8 == 0) FOR(k, 0, m) scratch[k] = 0;»
     FOR(e, start[i], start[i + 1]) scratch[adjacent[e] % m] += w[e];
     FOR(k, 0, m) v = v / 2 + scratch[k];",
    "«memcpy(scratch, z + i * m, m * sizeof(T));¦FOR(k, 0, m) scratch[k] = z[i * m + k];»
     FOR(k, 1, m) {
       T held = scratch[k]; J l = k;
       for (; l > 0 && scratch[l - 1] > held; l--) scratch[l] = scratch[l - 1];
       scratch[l] = held;
     }
     v += scratch[m / 2];",
    "J used = 0;
     FOR(k, 0, m) if (z[i * m + k] > v) scratch[used++] = z[i * m + k];
     FOR(k, 0, «used‼MIN(m, used + 1)») v += scratch[k] / 3;",
];

/// These start with nothing in them, so their uses must have no near miss.
pub const FRESH_SCRATCH: &[&str] = &[
    "T scratch[«MAX_M¦m¦m + i % 3»]; @",
    "T *scratch = «malloc(m * sizeof(T))¦calloc(m, sizeof(T))¦malloc((m + key[i]) * sizeof(T))»;
     «¦if (!scratch) die(i);» @ free(scratch);",
];

pub const LIBRARY: &[&str] = &[
    "v = F(«exp¦sinh¦exp2¦expm1»)(«v¦v * 60») + F(«log¦sqrt¦log10¦log1p»)(«v + 1¦x[n - 1 - i] + 1‼v»);",
    "v = F(«pow¦fmod¦atan2¦hypot»)(«v + 1‼v», «x[n - 1 - i]¦(T)1.4¦z[i * m]»);",
    "v = v > «0¦x[i / 2]» ? F(«acos¦atanh¦exp»)(v) : F(«log¦sqrt»)(«1 + v‼v»);",
    "FOR(k, 0, m) v += F(«sqrt¦log»)(1 + z[i * m + k]) «¦- F(exp)(x[i])»;",
    "T root = F(«sqrt¦log»)(v + 1); v = «root > 1¦root != root ? 2 : root¦F(exp)(v)»;",
    "«errno = 0;¦» v = F(log)(v + 1) + F(exp)(v);",
];

/// With `errno` as data, which only the program itself sets.
pub const ERRNO: &[&str] = &[
    "if (v > «(T)0.9¦5») errno = «EDOM¦1 + i % 30»; v = v / (2 + v);",
    "FOR(k, 0, m) { if (z[i * m + k] > (T)0.98) errno = 1 + k; v += z[i * m + k] / 3; }",
];

pub const DIVERGENT: &[&str] = &[
    "T re = 0, im = 0, other = «x[n - 1 - i]¦(T)i / n¦points[i].b»; int k = 0;
     «while (k < «30¦steps * 9» && re * re + im * im <= 4) {¦for (; k < «30¦m * 3»;) { if (re * re + im * im > 4) break;»
       T was = re; re = re * re - im * im + v; im = 2 * was * im + other; k++;
     }
     v = «k¦k + re¦k < 9 ? im : re»;",
    "struct point own = points[i]; T pull = 0;
     FOR(k, 0, MIN(n, «40¦m * 3»)) {
       «¦if (k == i) continue;»
       T da = points[k].a - own.a, db = points[k].b - own.b, square = da * da + db * db«¦ + (T)0.01‼ - (T)0.1»;
       «¦if (square < (T)0.7)» { T inverse = 1 / F(sqrt)(square); v += da * inverse * inverse; pull -= db * inverse; }
     }
     v += pull;",
    "int hit = -1; T nearest = 9;
     FOR(k, 0, MIN(n, 24)) {
       T half = points[k].a * v + points[k].b, square = half * half - points[k].c;
       «if (square < 0) continue;¦if (!(square > 0)) continue;‼»
       T far = F(sqrt)(square) - half;
       if (far > 0 && far «<¦<=» nearest) { nearest = far, hit = k; «¦if (far < (T)0.1) break;» }
     }
     v = hit < 0 ? v : «nearest¦nearest * points[hit].c»;",
    "FOR(k, 0, «m¦16») {
       int by = divisor[i] + k % 3;
       if («by != 0¦by > 0») v = v / 2 + «1000 / by¦(i + k) % by¦77u / by»;
       «¦if (by < -1 || by > 0) v += (-2147483647 - 1) / by % 5;»
       v = v / (1 + v * v);
     }",
    "FOR(k, 0, «m¦12») {
       «if (IS_INDEX(maybe[i])) v += x[maybe[i]];¦if (nodes[i].next) v += *nodes[i].next->at;¦if (i + k < n) v += x[i + k];¦if (i >= k) v -= x[i - k];¦if (v > 0 && setting) v -= *setting;»
       v = v / F(sqrt)(1 + v * v);
     }",
    "FOR(k, 0, «m¦steps * 4¦bytes[i] % 16») {
       if (v < «0¦z[i * m]») v = F(sqrt)(«-v¦1 - v‼v») - (T)0.2;
       else if (v > (T)0.7) { v = «1 / v - 2¦F(cos)(v) - 1»; «¦continue;¦if (k > 5) break;» }
       else v = v * v * 3 - (T)0.3;
     }",
    "unsigned a = «bytes[i]¦i» + 1, b = key[i];
     while (b) { unsigned rest = a % b; a = b, b = rest; v = v / 2 + «1¦rest»; }
     v += a;",
    "T state[3] = {v, 1, x[n - 1 - i]};
     for (int k = 0; k < 25 && state[0] < 2; k++) {
       state[«2¦k % 3¦bytes[i] % 3»] -= state[0] / 7;
       state[0] += state[1] * state[2] / 3;
     }
     v = state[0] + state[2];",
];

/// `@` leaves the loop for good.
pub const CHECKED: &[&str] = &[
    "if («v > 5¦!(v < 5)¦x[i] * x[i] > 30¦x[n - 1 - i] > 5‼y[i] > 5¦y[i / 2] > 1¦*total > 2») @",
    "if (mark[i] == NONE) @ v += x[«mark[i]¦near[mark[i]]»];",
    "I at = mark[«i¦order[i]»]; if (!IS_INDEX(at)) @ if (x[at] > 5) @ v /= 2 + x[at];",
    "if (!setting) @ v *= *setting;",
    "if («radius == 0¦i + radius < 1») @ v += «(i + 7) / (radius + i)¦radius»;",
    "if (steps == 0) @ v += n / steps;",
    "FOR(k, 0, m) { if («z[i * m + k] > 5¦i * m + k >= n * steps¦k > 7 + radius») @ v += z[i * m + k] / 3; }",
    "FOR(e, start[i], start[i + 1]) { if (!IS_INDEX(col[e])) @ v += w[e] * x[col[e]]; }",
    "if (start[i] > start[i + 1]) @ FOR(k, 0, (J)(start[i + 1] - start[i])) v += rows[i][k];",
    "if (v > 0) { if (mark[i] == NONE) @ v -= x[mark[i]]; }",
    "if (F(«log¦exp»)(v + 1) > «(T)1.9¦50») @",
];

pub const LEAVE: &str =
    "«die(i);¦die(i);¦complain(i, x[0]);¦{ note = i; longjmp(back, 1); }‼return 3;»";

pub const BOUNDED: &[&str] = &[
    "FOR(k, -«radius¦2¦1», «radius + 1¦3¦2») {
       J at = i + k;
       «if (at < 0 || at >= n) continue;¦if (at >= 0 && at < n)¦if ((size_t)at < (size_t)n)¦at = MAX(0, MIN(at, n - 1));¦if (at < 0) at = 0; if (at > n - 1) at = n - 1;¦at = (at % n + n) % n;¦at = (at + 5 * n) % n;¦if (at < 0) at = -at; if (at >= n) at = 2 * n - 2 - at; if (at >= 0)¦if (at < 0) at += n; else if (at >= n) at -= n; if (IS_INDEX(at))‼if (at > 0 && at < n - 2 && at != n / 2)¦if (at >= n) break; if (at >= 0)»
       v += «x‼y»[at] * «(T)0.3¦k¦work[(k + 5) % m]»;
     }",
    "v += x[«(i + 1) % n¦i + 1 < n ? i + 1 : 0¦MIN(i + radius, n - 1)¦(i + radius) % n¦(2 * i + 1) % n»]
       - x[«(i + n - 1) % n¦i ? i - 1 : n - 1¦MAX(i - 2, 0)¦i < radius ? 0 : i - radius»];",
    "if («i == 0 || i == n - 1¦i < 1 || i > n - 2¦i < 1 + radius || i >= n - 1 - radius‼i % (n - 1 + (n < 2)) == 0») v = «0¦-v»;
     else v += (x[i - 1] + «x‼y»[i + 1]) / 4;",
    "if (i > «0¦radius») v += x[i - 1]; if (i «< n - 1¦!= n - 1¦+ m < n») v -= x[i + 1];",
];

/// For a nest that has a row `r` and a column `c`.
pub const BOUNDED_GRID: &[&str] = &[
    "FOR(dr, -«1¦radius», «2¦radius + 1») FOR(dc, -«1¦2¦radius», «2¦radius + 1») {
       J ar = r + dr, ac = c + dc;
       «if (ar < 0 || ar >= height || ac < 0 || ac >= width) continue;¦if (ar >= 0 && ac >= 0 && ar < height && ac < width)¦if ((unsigned)ar < (unsigned)height && (unsigned)ac < (unsigned)width)¦ar = MAX(0, MIN(ar, height - 1)), ac = MIN(MAX(ac, 0), width - 1);¦ar = (ar + 5 * height) % height, ac = (ac + 5 * width) % width;¦ac = (ac % width + width) % width; if (ar >= 0 && ar < height)‼if (IS_INDEX(ar * width + ac))¦if (ar >= 0 && ar < height && ac >= 0 && ac < width && (dr || dc) && ac != ar)»
       «v += «x‼y»[ar * width + ac] * «(T)0.1¦(dr - dc)¦work[(dc + 5) % m]»;¦v = MAX(v, x[ar * width + ac]);»
     }",
    "J up = «r ? r - 1 : 0¦(r + height - 1) % height», down = «MIN(r + 1, height - 1)¦(r + 1) % height»;
     J left = «c == 0 ? width - 1 : c - 1¦MAX(c - 1, 0)¦(c - 1 + width) % width»;
     J right = «c == width - 1 ? c : c + 1¦(c + 1) % width¦(c + radius) % width»;
     v += (x[up * width + c] + x[down * width + «c¦left»] + «x‼y»[r * width + left] + x[r * width + right]) / 4;",
    "if (r > 0) v += x[i - width]; if (r + 1 < height) v += x[i + width];
     v += (c > 0 ? x[i - 1] : «0¦v») + («c < width - 1‼i < n - 1» ? x[i + 1] : 1);",
    "if (r == 0 || c == 0 || r == height - 1 || c «==¦>=» width - 1) «v = 1¦continue»;
     else v = (x[i - 1] + x[i + 1] + x[i - width] + x[i + width]) / 4;",
    "FOR(k, 0, m) {
       J ac = «c¦2 * c¦c / 2¦width - 1 - c» + k - radius;
       v += (ac < 0 || ac >= width ? 0 : x[r * width + ac]) * work[k];
     }",
];
