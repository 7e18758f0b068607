"""Tasks with a known mutual information, in nats, and two peers.

`TASKS` are in the style of Czyz et al. (2023), written from the definitions. Each task is a pair:
a sampler, which takes (n, rng) and gives (x, z) or (x, z, given) as 2-D arrays, and the true value,
or a function that finds it by Monte Carlo.
"""

import numpy as np
from scipy import linalg, special, stats
from scipy.spatial import cKDTree


def gaussian_mi(cov, dx):
    ld = lambda a: np.linalg.slogdet(a)[1]
    return 0.5 * (ld(cov[:dx, :dx]) + ld(cov[dx:, dx:]) - ld(cov))


def dense(d, r=0.5):
    return np.full((2 * d, 2 * d), r) + (1 - r) * np.eye(2 * d)


def pairs(d, m=2, r=0.8):
    cov = np.eye(2 * d)
    for i in range(m):
        cov[i, d + i] = cov[d + i, i] = r
    return cov


def normal(cov):
    d, root = len(cov) // 2, np.linalg.cholesky(cov)

    def sample(n, rng):
        z = rng.normal(size=(n, 2 * d)) @ root.T
        return z[:, :d], z[:, d:]

    return sample, gaussian_mi(cov, d)


def student(d, df):
    """Identity dispersion: uncorrelated, dependent only through the common scale."""
    f = lambda v: special.gammaln(v / 2) - v / 2 * special.digamma(v / 2)

    def sample(n, rng):
        z = rng.normal(size=(n, 2 * d)) / np.sqrt(rng.chisquare(df, (n, 1)) / df)
        return z[:, :d], z[:, d:]

    return sample, f(df) + f(df + 2 * d) - 2 * f(df + d)


def additive_uniform(eps):
    def sample(n, rng):
        x = rng.uniform(size=(n, 1))
        return x, x + rng.uniform(-eps, eps, (n, 1))

    return sample, eps - np.log(2 * eps) if eps <= 0.5 else 1 / (4 * eps)


def mapped(task, f, g=None):
    """Invertible maps of x and of y leave the information as it was."""

    def sample(n, rng):
        x, y = task[0](n, rng)
        return f(x), (g or f)(y)

    return sample, task[1]


def half_cube(x):
    return x * np.sqrt(np.abs(x))


def spiral(i, j):
    """Rotates the (i, j) plane by |x|^2 / D."""

    def f(x):
        t, out = (x**2).sum(1) / x.shape[1], x.copy()
        out[:, i] = np.cos(t) * x[:, i] - np.sin(t) * x[:, j]
        out[:, j] = np.sin(t) * x[:, i] + np.cos(t) * x[:, j]
        return out

    return f


def wiggly_x(x):
    return x + 0.4 * np.sin(x) + 0.2 * np.sin(1.7 * x + 1) + 0.03 * np.sin(3.3 * x - 2.5)


def wiggly_y(y):
    return y - 0.4 * np.sin(0.4 * y) + 0.17 * np.sin(1.3 * y + 3.5) + 0.02 * np.sin(4.3 * y - 2.5)


def clusters(n, rng):
    centres = 2 * np.random.default_rng(3).normal(size=(5, 3))
    return centres[rng.integers(5, size=n)] + 0.3 * rng.normal(size=(n, 3))


def joint_t2(n, rng):
    return rng.normal(size=(n, 5)) / np.sqrt(rng.chisquare(2, (n, 1)) / 2)


def nuisance(law, task=None):
    """x and y each get their own independent draw of law, which adds no information."""

    def sample(n, rng):
        x, y = task[0](n, rng) if task else np.empty((2, n, 0))
        return np.hstack([x, law(n, rng)]), np.hstack([y, law(n, rng)])

    return sample, task[1] if task else 0.0


TASKS = {
    "normal 1x1": normal(pairs(1, 1, 0.75)),
    "wiggly 1x1": mapped(normal(pairs(1, 1, 0.75)), wiggly_x, wiggly_y),
    "additive uniform 0.1": additive_uniform(0.1),
    "dense 5x5": normal(dense(5)),
    "dense 25x25": normal(dense(25)),
    "2-pair 5x5": normal(pairs(5)),
    "2-pair 25x25": normal(pairs(25)),
    "student 3x3 df2": student(3, 2),
    "student 5x5 df3": student(5, 3),
    "asinh student 5x5 df2": mapped(student(5, 2), np.arcsinh),
    "half-cube 2-pair 5x5": mapped(normal(pairs(5)), half_cube),
    "half-cube 2-pair 25x25": mapped(normal(pairs(25)), half_cube),
    "normal-cdf 2-pair 5x5": mapped(normal(pairs(5)), special.ndtr),
    "spiral 2-pair 3x3": mapped(normal(pairs(3)), spiral(0, 1), spiral(1, 2)),
    "spiral 2-pair 5x5": mapped(normal(pairs(5)), spiral(0, 1), spiral(1, 2)),
    "spiral 2-pair 25x25": mapped(normal(pairs(25)), spiral(0, 1), spiral(1, 2)),
    "strong 3x3 (r=0.99)": normal(pairs(3, 3, 0.99)),
    "independent half-cube 5x5": mapped(normal(np.eye(10)), half_cube),
    "independent clusters 3x3": nuisance(clusters),
    "independent student 5x5": nuisance(joint_t2),
    "2-pair + clusters 5x5": nuisance(clusters, normal(pairs(2))),
}


def transfer(lags, reverse=False, warp=lambda v: v, a=0.8, b=0.5, c=0.5):
    """u[t] = a u[t-1] + e, v[t] = b v[t-1] + c u[t-1] + e'. Transfer entropy u -> v, or v -> u."""
    A = np.array([[a, 0], [c, b]])
    S = linalg.solve_discrete_lyapunov(A, np.eye(2))
    C = lambda h: np.linalg.matrix_power(A, h) @ S if h >= 0 else C(-h).T
    cov = np.block([[C(j - i) for j in range(lags + 1)] for i in range(lags + 1)])
    src, dst = (1, 0) if reverse else (0, 1)
    X, Y, Z = list(range(2 + src, len(cov), 2)), [dst], list(range(2 + dst, len(cov), 2))
    ld = lambda i: np.linalg.slogdet(cov[np.ix_(i, i)])[1]

    def sample(n, rng):
        s = rng.normal(size=(n + lags + 200, 2))
        for t in range(1, len(s)):
            s[t] += A @ s[t - 1]
        s = warp(s[200:])
        rows = np.hstack([s[lags - h : len(s) - h] for h in range(lags + 1)])
        return rows[:, X], rows[:, Y], rows[:, Z]

    return sample, 0.5 * (ld(X + Z) + ld(Y + Z) - ld(Z) - ld(X + Y + Z))


CMI_TASKS = {
    "TE, 1 lag": transfer(1),
    "TE reverse, 1 lag": transfer(1, True),
    "TE, 5 lags": transfer(5),
    "TE reverse, 5 lags": transfer(5, True),
    "TE, 5 lags, half-cube": transfer(5, warp=half_cube),
    "TE reverse, 5 lags, half-cube": transfer(5, True, half_cube),
}


def regression(f, noise, dx, dc=0, cause=None, uniform=False):
    """z = f(x, c) + noise, where x is `cause(c)` plus normal or uniform columns, and c is normal.

    `noise` is a standard deviation, or a function of (x, c) that gives one.
    """
    spread = noise if callable(noise) else lambda x, c: noise

    def draw_x(c, rng):
        x = rng.uniform(size=(len(c), dx)) if uniform else rng.normal(size=(len(c), dx))
        return x + cause(c)[:, None] if cause else x

    def sample(n, rng):
        c = rng.normal(size=(n, dc))
        x = draw_x(c, rng)
        z = (f(x.T, c.T) + spread(x.T, c.T) * rng.normal(size=n))[:, None]
        return (x, z, c) if dc else (x, z)

    def truth(n=10_000, draws=1000):
        rng = np.random.default_rng(0)
        x, z, c = [*sample(n, rng), np.empty((n, 0))][:3]
        density = np.zeros(n)
        for _ in range(draws):
            other = draw_x(c, rng)
            density += stats.norm.pdf(z[:, 0], f(other.T, c.T), spread(other.T, c.T))
        own = stats.norm.pdf(z[:, 0], f(x.T, c.T), spread(x.T, c.T))
        return float(np.log(own * (draws + 1) / (density + own)).mean())

    return sample, truth


def friedman(x, c=None):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def swiss_roll(x):
    t = 1.5 * np.pi * (1 + 2 * special.ndtr(x))
    return np.hstack([t * np.cos(t), t * np.sin(t)])


def checkerboard(n, rng):
    """Four squares a side, in the first of three columns each."""
    x, z = rng.uniform(0, 4, (2, n, 3))
    z[:, 0] = z[:, 0] // 2 * 2 + x[:, 0] // 1 % 2 + z[:, 0] % 1
    return x, z


def crossed(n, rng, r=0.9):
    """A correlation of r or -r, at random."""
    x, z = normal(pairs(1, 1, r))[0](n, rng)
    return x, z * rng.choice([-1, 1], (n, 1))


def crossed_truth(r=0.9):
    x, z = crossed(200_000, np.random.default_rng(0), r)
    both = stats.norm.pdf(z, [r, -r] * x, np.sqrt(1 - r * r)).mean(axis=1, keepdims=True)
    return float(np.log(both / stats.norm.pdf(z)).mean())


def mixed_up(x):
    """Skewed columns, then a rotation, so that no map of single columns makes them normal."""
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(x.shape[1],) * 2))[0]
    return np.exp(0.7 * x) @ turn


def index(c):
    return c.sum(axis=0) / np.sqrt(len(c))


OTHER_TASKS = {
    "sine 1x1": regression(lambda x, c: np.sin(4 * x[0]), 0.2, 1),
    "crossed lines 1x1": (crossed, crossed_truth),
    "Cauchy 1x1": student(1, 1),
    "additive uniform 0.75": additive_uniform(0.75),
    "swiss roll 2x1": mapped(normal(pairs(1, 1, 0.75)), swiss_roll, special.ndtr),
    "checkerboard 3x3": (checkerboard, np.log(2)),
    "product 10x1": regression(lambda x, c: x[0] * x[1], 0.5, 10),
    "Friedman 10x1": regression(friedman, 1.0, 10, uniform=True),
    "sine of a sum 10x1": regression(lambda x, c: np.sin(2 * index(x)), 0.3, 10),
    "spread 5x1": regression(lambda x, c: 0 * x[0], lambda x, c: np.exp(0.7 * x[0]), 5),
    "skewed and rotated 5x5": mapped(normal(pairs(5)), mixed_up),
    "strong 10x10 (r=0.9)": normal(pairs(10, 10, 0.9)),
}


def common_cause(f, dc):
    return regression(lambda x, c: f(c), 0.5, 1, dc, lambda c: f(c.T))[0], 0.0


def common_spread(n, rng):
    c = rng.normal(size=(n, 3))
    x, z = rng.normal(size=(2, n, 1)) * np.exp(0.7 * c[:, :1])
    return x, z, c


def common_network(n, rng):
    """A random network of eight conditions drives both."""
    c = rng.normal(size=(n, 8))
    hidden = np.tanh(c @ rng.normal(0, 2 / 8**0.5, (8, 8)) + rng.normal(size=8))
    x, z = stats.zscore(hidden @ rng.normal(size=(8, 1))) + 0.4 * rng.normal(size=(2, n, 1))
    return x, z, c


NONLINEAR_CMI_TASKS = {
    "square, 1 given": regression(lambda x, c: x[0] ** 2 + c[0], 0.5, 1, 1, lambda c: c[:, 0] / 2),
    "sine, 3 given": regression(
        lambda x, c: np.sin(2 * x[0]) + c[0] * c[1], 0.3, 1, 3, lambda c: c[:, 2]
    ),
    "product with the condition, 5 given": regression(lambda x, c: x[0] * c[0], 0.5, 1, 5),
    "tanh, 10 given": regression(
        lambda x, c: np.tanh(x[0] + index(c)), 0.2, 1, 10, lambda c: np.sin(c[:, 0])
    ),
    "3 sources, 10 given": regression(
        lambda x, c: x[0] * x[1] + np.abs(x[2]) + index(c), 0.5, 3, 10, lambda c: c[:, 0] / 2
    ),
    "spread, 5 given": regression(lambda x, c: c[0], lambda x, c: np.exp(0.6 * x[0]), 1, 5),
}
NO_LINK_TASKS = {
    "common square, 1 given": common_cause(lambda c: c[0] ** 2, 1),
    "common product, 5 given": common_cause(lambda c: 2 * c[0] * c[1], 5),
    "common sum, 10 given": common_cause(lambda c: 2 * index(c), 10),
    "common sine of a sum, 10 given": common_cause(lambda c: 2 * np.sin(2 * index(c)), 10),
    "common size of a sum, 10 given": common_cause(lambda c: 3 * np.abs(index(c)), 10),
    "common spread, 3 given": (common_spread, 0.0),
    "common network, 8 given": (common_network, 0.0),
}


def ksg(x, y, z=None, k=10):
    """Kraskov's first estimator on standardised columns; Frenzel-Pompe's when z is given."""
    std = lambda a: (a - a.mean(0)) / a.std(0)
    x, y, z = std(x), std(y), x[:, :0] if z is None else std(z)
    joint = np.hstack([x, y, z])
    r = np.nextafter(cKDTree(joint).query(joint, k + 1, p=np.inf)[0][:, -1], 0)

    def term(*parts):
        a = np.hstack(parts)
        if not a.shape[1]:
            return special.digamma(len(a))
        return special.digamma(
            cKDTree(a).query_ball_point(a, r, p=np.inf, return_length=True)
        ).mean()

    return special.digamma(k) + term(z) - term(x, z) - term(y, z)


def gaussian_model(x, y, z=None):
    """The information of a normal law with the rows' covariance."""
    z = x[:, :0] if z is None else z
    plain = lambda a: gaussian_mi(np.cov(np.hstack([x, a]).T), x.shape[1])
    return plain(np.hstack([y, z])) - plain(z) if z.size else plain(y)
