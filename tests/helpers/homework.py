"""Model-written homework, right and wrong. A faulty function is a right one with a slip made in its text."""

PRELUDE = "import numpy as np\nfrom scipy import ndimage, signal\n"

LOOPS = """
def f(image, kernel, bias=0, stride=1, pad=0):
    padded = np.pad(image, pad)
    H, W = padded.shape
    kh, kw = kernel.shape
    oh, ow = (H - kh) // stride + 1, (W - kw) // stride + 1
    out = np.zeros((oh, ow))
    for i in range(oh):
        for j in range(ow):
            r, c = i * stride, j * stride
            out[i, j] = np.sum(padded[r:r + kh, c:c + kw] * kernel) + bias
    return out
"""
LISTS = """
def f(a, b):
    if not a:
        return []
    return [[sum(a[i + u][j + v] * b[u][v] for u in range(len(b)) for v in range(len(b[0])))
             for j in range(len(a[0]) - len(b[0]) + 1)] for i in range(len(a) - len(b) + 1)]
"""
SCIPY = """
def f(x, k, mode="valid"):
    return signal.correlate2d(x, k, mode=mode)
"""
CENTRED = """
def f(img, kernel):
    H, W = img.shape
    r = kernel.shape[0] // 2
    out = np.zeros((H, W))
    for y in range(H):
        for x in range(W):
            for u in range(-r, r + 1):
                for v in range(-r, r + 1):
                    if 0 <= y + u < H and 0 <= x + v < W:
                        out[y, x] += img[y + u, x + v] * kernel[u + r, v + r]
    return out
"""
CHANNELS = """
def f(x, w, b):
    if x.ndim == 2:
        x, w = x[None], w[None]
    C, H, W = x.shape
    _, kh, kw = w.shape
    out = np.zeros((H - kh + 1, W - kw + 1))
    for c in range(C):
        out += signal.correlate2d(x[c], w[c], "valid")
    return out + b
"""
IM2COL = """
def f(x, w, b, s, p):
    x = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
    F, C, kh, kw = w.shape
    views = np.lib.stride_tricks.sliding_window_view(x, (kh, kw), (2, 3))[:, :, ::s, ::s]
    N, _, oh, ow = views.shape[:4]
    cols = views.transpose(0, 2, 3, 1, 4, 5).reshape(N * oh * ow, -1)
    out = cols @ w.reshape(F, -1).T + b
    return out.reshape(N, oh, ow, F).transpose(0, 3, 1, 2)
"""
BACKWARD = """
def f(x, kernel, dout, stride=1, padding=0):
    xp = np.pad(x, padding)
    kh, kw = kernel.shape
    dxp, dk = np.zeros(xp.shape), np.zeros(kernel.shape)
    for i in range(dout.shape[0]):
        for j in range(dout.shape[1]):
            r, c = i * stride, j * stride
            dxp[r:r + kh, c:c + kw] += kernel * dout[i, j]
            dk += xp[r:r + kh, c:c + kw] * dout[i, j]
    return dxp[padding:padding + x.shape[0], padding:padding + x.shape[1]], dk, dout.sum()
"""
SCIPY_BACKWARD = """
def f(x, k, g):
    return signal.convolve2d(g, k, "full"), signal.correlate2d(x, g, "valid")
"""
CS231N = """
def conv_forward_naive(x, w, b, conv_param):
    s, p = conv_param["stride"], conv_param["pad"]
    F, C, HH, WW = w.shape
    xp = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
    assert (xp.shape[2] - HH) % s == 0 and (xp.shape[3] - WW) % s == 0
    out = np.zeros((len(x), F, 1 + (xp.shape[2] - HH) // s, 1 + (xp.shape[3] - WW) // s))
    for n, k, i, j in np.ndindex(out.shape):
        out[n, k, i, j] = np.sum(xp[n, :, i * s:i * s + HH, j * s:j * s + WW] * w[k]) + b[k]
    return out, (x, xp, w, b, s, p)

def f(dout, cache):
    x, xp, w, b, s, p = cache
    dxp, dw, db = np.zeros_like(xp), np.zeros_like(w), dout.sum(axis=(0, 2, 3))
    for n, k, i, j in np.ndindex(dout.shape):
        at = np.s_[n, :, i * s:i * s + w.shape[2], j * s:j * s + w.shape[3]]
        dxp[at] += w[k] * dout[n, k, i, j]
        dw[k] += xp[at] * dout[n, k, i, j]
    return dxp[:, :, p:p + x.shape[2], p:p + x.shape[3]], dw, db
"""
COURSERA = """
def conv_forward(A_prev, W, b, hparameters):
    s, p = hparameters["stride"], hparameters["pad"]
    (f, f, _, n_C) = W.shape
    A = np.pad(A_prev, ((0, 0), (p, p), (p, p), (0, 0)))
    Z = np.zeros((len(A), (A.shape[1] - f) // s + 1, (A.shape[2] - f) // s + 1, n_C))
    for i, h, w, c in np.ndindex(Z.shape):
        Z[i, h, w, c] = np.sum(A[i, h * s:h * s + f, w * s:w * s + f] * W[..., c]) + b[0, 0, 0, c]
    return Z, (A_prev, A, W, b, s, p)

def f(dZ, cache):
    A_prev, A, W, b, s, p = cache
    dA, dW, db, n = np.zeros(A.shape), np.zeros(W.shape), np.zeros(b.shape), len(W)
    for i, h, w, c in np.ndindex(dZ.shape):
        dA[i, h * s:h * s + n, w * s:w * s + n] += W[..., c] * dZ[i, h, w, c]
        dW[..., c] += A[i, h * s:h * s + n, w * s:w * s + n] * dZ[i, h, w, c]
        db[..., c] += dZ[i, h, w, c]
    return dA[:, p:p + A_prev.shape[1], p:p + A_prev.shape[2]], dW, db
"""
COURSERA_POOL = """
def pool_forward(A_prev, hparameters, mode="max"):
    n, s = hparameters["f"], hparameters["stride"]
    m, H, W, C = A_prev.shape
    A = np.zeros((m, (H - n) // s + 1, (W - n) // s + 1, C))
    for i, h, w, c in np.ndindex(A.shape):
        part = A_prev[i, h * s:h * s + n, w * s:w * s + n, c]
        A[i, h, w, c] = part.mean() if mode == "average" else part.max()
    return A, (A_prev, n, s)

def f(dA, cache, mode="max"):
    A_prev, n, s = cache
    dx = np.zeros(A_prev.shape)
    for i, h, w, c in np.ndindex(dA.shape):
        at = np.s_[i, h * s:h * s + n, w * s:w * s + n, c]
        dx[at] += dA[i, h, w, c] * (1 / (n * n) if mode == "average" else A_prev[at] == A_prev[at].max())
    return dx
"""
MAX_POOL = """
def f(x, size=2, stride=2):
    out = np.zeros(((x.shape[0] - size) // stride + 1, (x.shape[1] - size) // stride + 1))
    for i, j in np.ndindex(out.shape):
        best = -np.inf
        for u, v in np.ndindex(size, size):
            best = max(best, x[i * stride + u, j * stride + v])
        out[i, j] = best
    return out
"""
AVG_POOL = """
def f(x, k):
    H, W = x.shape
    return x.reshape(H // k, k, W // k, k).sum(axis=(1, 3)) / (k * k)
"""
MAX_BACKWARD = """
def f(dout, x, pool_size, stride):
    dx = np.zeros_like(x)
    for i in range(dout.shape[0]):
        for j in range(dout.shape[1]):
            at = np.s_[i * stride:i * stride + pool_size, j * stride:j * stride + pool_size]
            dx[at] += (x[at] == np.max(x[at])) * dout[i, j]
    return dx
"""
MUTATING = """
def f(x, kernel, *, strides=(1, 1)):
    x *= 2
    views = np.lib.stride_tricks.sliding_window_view(x, kernel.shape)[::strides[0], ::strides[1]]
    return (np.einsum("ijuv,uv->ij", views, kernel) / 2).astype(np.float32)
""".replace("x *= 2", "kernel *= 2")
CHANNELS_LAST = """
def f(image, filters, biases=None):
    assert image.shape[0] == image.shape[1], "square images only"
    views = np.lib.stride_tricks.sliding_window_view(image, filters.shape[:2], (0, 1))
    return np.einsum("ijcuv,uvco->ijo", views, filters) + biases
"""
FLIPS_BACK = """
def f(x, k):
    return signal.convolve(x, k[::-1, ::-1], "valid")
"""

BACK = {"op": "conv2d_backward"}
RIGHT = {
    "loops": (LOOPS, "f", {}),
    "lists": (LISTS, "f", {}),
    "scipy": (SCIPY, "f", {}),
    "flips back": (FLIPS_BACK, "f", {}),
    "centred": (CENTRED, "f", {"padding": "same"}),
    "channels": (CHANNELS, "f", {}),
    "channels last": (CHANNELS_LAST, "f", {}),
    "mutating": (MUTATING, "f", {}),
    "im2col": (IM2COL, "f", {}),
    "backward": (BACKWARD, "f", BACK),
    "scipy backward": (SCIPY_BACKWARD, "f", BACK),
    "cs231n": (CS231N, "conv_forward_naive", {"style": "cs231n"}),
    "cs231n backward": (CS231N, "f", BACK | {"style": "cs231n"}),
    "coursera": (COURSERA, "conv_forward", {"style": "deeplearning-ai"}),
    "coursera backward": (COURSERA, "f", BACK),
    "coursera pool": (COURSERA_POOL, "pool_forward", {"op": "avg_pool2d"}),
    "coursera max backward": (COURSERA_POOL, "f", {"op": "max_pool2d_backward"}),
    "coursera avg backward": (COURSERA_POOL, "f", {"op": "avg_pool2d_backward"}),
    "max pool": (MAX_POOL, "f", {"op": "max_pool2d"}),
    "avg pool": (AVG_POOL, "f", {"op": "avg_pool2d"}),
    "max backward": (MAX_BACKWARD, "f", {"op": "max_pool2d_backward"}),
}

# The right function, the text that is replaced, what replaces it, and words that the true cause contains.
SLIPS = [
    ("loops", "* kernel)", "* np.flip(kernel))", "flipped (turned 180°)"),
    ("loops", "i * stride, j * stride", "i, j", "left out of the window's start"),
    ("loops", "kernel) + bias", "kernel + bias)", "added to every product"),
    ("loops", " + bias", "", "bias is missing"),
    ("loops", "// stride + 1", "// stride", "+ 1 is missing"),
    ("loops", "np.zeros((oh, ow))", "np.zeros((oh, ow), dtype=int)", "truncated"),
    ("loops", "np.zeros((oh, ow))", "np.zeros((oh, ow), dtype=image.dtype)", "truncated"),
    ("loops", "np.zeros((oh, ow))", "np.zeros(image.shape)", "as large as the input"),
    ("loops", "np.pad(image, pad)", "np.pad(image, (pad, 0))", "one side only"),
    ("loops", "np.pad(image, pad)", "np.pad(image, pad, 'edge')", "copies of the edge"),
    ("loops", "return out", "return np.clip(out, 0, 255).astype(np.uint8)", "clipped"),
    ("loops", "np.sum(", "np.mean(", "averaged over the window"),
    ("lists", "b[u][v]", "b[v][u]", "rows and columns are swapped"),
    ("scipy", "correlate2d", "convolve2d", "flipped (turned 180°)"),
    ("scipy", "correlate2d(x, k, mode=mode)", "convolve2d(x, k)", "“full”"),
    ("centred", "0 <= y + u < H and 0 <= x + v < W", "y + u < H and x + v < W", "negative"),
    ("centred", "kernel[u + r, v + r]", "kernel[u, v]", "indexed from −r to r"),
    ("centred", "out[y, x] +=", "out[y, x] =", None),
    ("channels", "out +=", "out =", "last input channel"),
    ("channels", '"valid")\n    return out + b', '"valid") + b\n    return out', "each input channel"),
    ("im2col", "reshape(N, oh, ow, F).transpose(0, 3, 1, 2)", "reshape(N, F, oh, ow)", "reshaped"),
    ("im2col", "transpose(0, 2, 3, 1, 4, 5)", "transpose(0, 2, 3, 4, 5, 1)", "different orders"),
    ("backward", "kw] += kernel", "kw] = kernel", "overwrites"),
    ("backward", "dk +=", "dk =", "last window"),
    ("backward", "dout.sum()", "dout.mean()", "mean over the outputs"),
    ("backward", "[padding:padding + x.shape[0], padding:padding + x.shape[1]]", "", "not cropped"),
    ("scipy backward", "convolve2d", "correlate2d", "wrong way round"),
    ("scipy backward", "correlate2d", "convolve2d", "gradient is flipped"),
    ("cs231n", "+ b[k]", "+ b[0]", "One filter's bias"),
    ("cs231n backward", "p:p + x.shape[2], p:p + x.shape[3]", "p:-p, p:-p", "[p:-p]"),
    ("cs231n backward", "dw, db\n", "dw / len(x), db\n", "averaged over the batch"),
    ("cs231n backward", "axis=(0, 2, 3)", "axis=(0, 1, 2)", "wrong axes"),
    ("coursera", "h * s:h * s + f, w * s:w * s + f", "h:h + f, w:w + f", "left out of the window's start"),
    ("coursera backward", "db[..., c] +=", "db[..., c] =", "last window"),
    ("coursera avg backward", "(n * n)", "n", "window's side"),
    ("coursera max backward", "dx[at] +=", "dx[at] =", "overwrites"),
    ("max pool", "-np.inf", "0", "starts at 0"),
    ("max pool", "i * stride + u, j * stride + v", "i + u, j + v", "left out of the window's start"),
    ("avg pool", "/ (k * k)", "// (k * k)", "rounded down"),
    ("max backward", "(x[at] == np.max(x[at])) * ", "", "Every cell of the window"),
]


def source(name, old="", new=""):
    text = RIGHT[name][0]
    assert old in text
    return PRELUDE + text.replace(old, new)
