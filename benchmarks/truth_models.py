"""The models of truth.py: small, varied, and with the weights that their layers start with.

Each gives the product one input set. `DRAW` makes more of the same kind, which the product never
sees, for a batch of `n` and a length of `t`.
"""

import functools
import itertools

import torch
from torch import nn
from torch.nn import functional as F

from torch_conformance import Case, Inputs

DRAW = {}
#: The models that write to an input or to themselves, which some routes really lose.
WRITERS = set()


class Net(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            (self.register_buffer if torch.is_tensor(part) else self.add_module)(name, part)

    def forward(self, a, b=None, c=None):
        return self.function(self, *(one for one in (a, b, c) if one is not None))


def model(draw, *, batch=2, length=6, dynamic=None, writes=False):
    def register(build):
        DRAW[build.__name__] = functools.partial(draw, n=batch, t=length)
        if writes:
            WRITERS.add(build.__name__)
        return lambda: Case(build(), [Inputs(*draw(batch, length))], dynamic=dynamic or {})

    return register


def normal(*shape):
    return lambda n, t: [torch.randn(n, *(t if size == "t" else size for size in shape))]


def image(n, t):
    return [torch.rand(n, 3, 16, 16)]


def text(n, t):
    mask = torch.arange(t) < torch.randint(max(t // 2, 1), t + 1, (n, 1))
    return [torch.randint(1, 50, (n, t)) * mask, mask.long()]


def mlp(*sizes, act=nn.ReLU):
    layers = [one for pair in itertools.pairwise(sizes) for one in (nn.Linear(*pair), act())]
    return nn.Sequential(*layers[:-1])


def conv(into, out, act=nn.ReLU, **how):
    return nn.Sequential(nn.Conv2d(into, out, 3, padding=1, **how), nn.BatchNorm2d(out), act())


BOTH = {0: "batch", 1: "length"}
SEQUENCE, TEXT = {"a": BOTH}, {"a": BOTH, "b": BOTH}


@model(normal(10))
def perceptron():
    return mlp(10, 32, 32, 4)


@model(normal(10), batch=1)
def classifier():
    return nn.Sequential(mlp(10, 32, 6, act=nn.Tanh), nn.Softmax(-1))


@model(normal(8), batch=8)
def offset_regressor():
    return Net(lambda m, x: 5000 + 10 * m.net(x), net=mlp(8, 32, 1, act=nn.SiLU))


@model(image)
def convnet():
    pool = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5)
    return nn.Sequential(conv(3, 8), nn.MaxPool2d(2), conv(8, 16), *pool)


@model(image, batch=1)
def residual():
    def forward(m, x):
        x = m.stem(x)
        return m.head(m.act(x + m.block(x)).mean((2, 3)))

    block = nn.Sequential(conv(8, 8), conv(8, 8, nn.Identity))
    return Net(forward, stem=conv(3, 8), block=block, act=nn.ReLU(), head=nn.Linear(8, 5))


@model(image)
def inverted_residual():
    from torchvision.ops import SqueezeExcitation

    depthwise = conv(12, 12, nn.Hardswish, groups=12, stride=2)
    return nn.Sequential(conv(3, 12, nn.ReLU6), depthwise, SqueezeExcitation(12, 4))


@model(image)
def convnext():
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt

    return ConvNeXt([CNBlockConfig(8, 16, 1), CNBlockConfig(16, None, 1)], num_classes=5)


@model(image, batch=1)
def unet():
    def forward(m, x):
        skip = m.down(x)
        return m.out(torch.cat([skip, m.up(m.middle(skip))], 1))

    up, middle = nn.ConvTranspose2d(8, 4, 2, 2), conv(4, 8, stride=2)
    return Net(forward, down=conv(3, 4), middle=middle, up=up, out=nn.Conv2d(8, 2, 1))


@model(image, batch=1)
def upscaler():
    return nn.Sequential(conv(3, 12, nn.LeakyReLU), nn.PixelShuffle(2), nn.Sigmoid())


@model(image, batch=1)
def detector():
    def forward(m, x):
        raw = m.head(m.body(x)).flatten(2).transpose(1, 2)
        return torch.cat([640 * m.box(raw[..., :4]), m.score(raw[..., 4:])], -1)

    body, head = conv(3, 8, nn.SiLU, stride=4), nn.Conv2d(8, 5, 1)
    return Net(forward, body=body, head=head, box=nn.Sigmoid(), score=nn.Sigmoid())


@model(lambda n, t: [255 * torch.rand(n, 3, 8, 8)])
def raw_pixels():
    norm = nn.GroupNorm(2, 4)
    return Net(lambda m, x: m.norm(m.conv(x / 127.5 - 1)), conv=nn.Conv2d(3, 4, 3), norm=norm)


@model(image)
def vit():
    from torchvision.models import VisionTransformer

    net = VisionTransformer(16, 8, 1, 2, 16, 32, num_classes=5)
    net.heads.head.reset_parameters()
    return net


@model(normal("t", 16), dynamic=SEQUENCE)
def encoder():
    return Net(lambda m, x: m.net(x), net=nn.TransformerEncoderLayer(16, 2, 32, batch_first=True))


@model(
    lambda n, t: [torch.randn(n, t, 8), torch.randn(n, 6, 8)],
    dynamic={"a": {0: "batch", 1: "length"}, "b": {0: "batch", 1: "keys"}},
)
def cross_attention():
    def forward(m, x, y):
        return m.weights(m.q(x) @ m.k(y).transpose(1, 2)) @ y

    return Net(forward, q=nn.Linear(8, 8), k=nn.Linear(8, 8), weights=nn.Softmax(-1))


@model(lambda n, t: [*text(n, t), torch.zeros(n, t).long()], dynamic=TEXT | {"c": BOTH})
def bert():
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    net = BertModel(BertConfig(vocab_size=50, num_hidden_layers=1, **sizes))
    return Net(lambda m, ids, mask, kinds: m.net(ids, mask, kinds)[:2], net=net)


@model(text, dynamic=TEXT)
def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    net = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2))
    return Net(lambda m, ids, mask: m.net(ids, attention_mask=mask, use_cache=False)[0], net=net)


@model(text, batch=1, dynamic=TEXT)
def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    net = LlamaForCausalLM(LlamaConfig(vocab_size=50, num_hidden_layers=1, **sizes))
    return Net(lambda m, ids, mask: m.net(ids, attention_mask=mask, use_cache=False)[0], net=net)


@model(text, dynamic=TEXT)
def mean_pooling():
    def forward(m, ids, mask):
        total = (m.embed(ids) * mask[..., None]).sum(1)
        return F.normalize(m.out(total / mask.sum(1, keepdim=True).clamp(min=1)))

    return Net(forward, embed=nn.Embedding(50, 8), out=nn.Linear(8, 8))


@model(text, dynamic=TEXT)
def span_logits():
    def forward(m, ids, mask):
        return m.out(m.embed(ids))[..., 0].masked_fill(mask == 0, -1e4)

    return Net(forward, embed=nn.Embedding(50, 8), out=mlp(8, 8, 1, act=nn.GELU))


@model(normal("t", 6), dynamic=SEQUENCE)
def lstm():
    rnn = nn.LSTM(6, 8, batch_first=True, bidirectional=True)
    return Net(lambda m, x: m.out(m.rnn(x)[0]), rnn=rnn, out=nn.Linear(16, 3))


@model(lambda n, t: [torch.randn(n, 6), torch.zeros(n, 8)], batch=1)
def gru_step():
    return Net(lambda m, x, h: (h := m.cell(x, h), m.out(h)), cell=nn.GRUCell(6, 8), out=mlp(8, 3))


@model(lambda n, t: [0.1 * torch.randn(n, 1, 16 * t)], batch=1)
def audio():
    def forward(m, x):
        return m.out(m.act(m.late((m.filters(x).square() + 1e-4).log()))).mean(-1)

    layers = {"filters": nn.Conv1d(1, 8, 16, 8), "late": nn.Conv1d(8, 8, 3, dilation=2)}
    return Net(forward, **layers, act=nn.ELU(), out=nn.Conv1d(8, 4, 1))


@model(lambda n, t: [torch.rand(n, 5) + 0.1, torch.randn(n, 5)], batch=3)
def positive_input():
    return Net(lambda m, size, x: m.net(torch.cat([size.log(), x], 1)), net=mlp(10, 16, 2))


@model(lambda n, t: [torch.randint(30, (n, 3)), torch.randn(n, 4)], batch=4)
def recommender():
    def forward(m, ids, dense):
        return m.click(m.net(torch.cat([m.embed(ids).flatten(1), dense], 1)))

    return Net(forward, embed=nn.Embedding(30, 4), net=mlp(16, 16, 1), click=nn.Sigmoid())


@model(
    lambda n, t: [torch.randint(30, (12,)), torch.arange(4) * torch.randint(1, 4, ())],
    dynamic={"a": {0: "ids"}},
)
def bags():
    bag = nn.EmbeddingBag(30, 8, mode="sum")
    return Net(lambda m, ids, offsets: m.out(m.bag(ids, offsets)), bag=bag, out=nn.Linear(8, 2))


@model(lambda n, t: [torch.randn(t, 6), torch.randint(t, (2, 10))], dynamic={"b": {1: "edges"}})
def graph():
    def forward(m, x, edges):
        sent = m.message(x)[edges[0]]
        total = torch.zeros_like(x).scatter_add(0, edges[1, :, None].expand_as(sent), sent)
        return m.update(x + total)

    return Net(forward, message=nn.Linear(6, 6), update=mlp(6, 8, 3))


@model(normal("t", 3), length=12, dynamic=SEQUENCE)
def point_cloud():
    return Net(lambda m, x: m.out(m.each(x).amax(1)), each=mlp(3, 16, 16), out=nn.Linear(16, 4))


@model(normal(8), batch=4)
def experts():
    def forward(m, x):
        share, choice = m.gate(x).softmax(-1).topk(2)
        every = m.act(m.experts(x)).unflatten(-1, (4, 8))
        return (every.gather(1, choice[..., None].expand(-1, -1, 8)) * share[..., None]).sum(1)

    return Net(forward, gate=nn.Linear(8, 4), experts=nn.Linear(8, 32), act=nn.GELU())


@model(normal(8), batch=3)
def retrieval():
    return Net(lambda m, x: tuple(m.act(m.net(x)).topk(4)), net=mlp(8, 16, 10), act=nn.ReLU())


@model(lambda n, t: [torch.randn(n, 8), torch.randint(1, 100, (n,))])
def denoiser():
    def forward(m, x, step):
        angles = step[:, None].to(x.dtype) * m.rates
        return m.out(m.norm(m.into(x) + m.time(torch.cat([angles.sin(), angles.cos()], 1))))

    layers = {"into": nn.Linear(8, 16), "time": mlp(8, 16, 16, act=nn.SiLU)}
    rates = 0.1 ** torch.arange(1.0, 5)
    return Net(forward, **layers, norm=nn.LayerNorm(16), out=nn.Linear(16, 8), rates=rates)


@model(lambda n, t: [torch.randn(n, 8), torch.randn(n, 5, 8), torch.randint(5, (1,))], writes=True)
def cache_step():
    def forward(m, x, cache, position):
        scores = (cache @ m.q(x)[..., None])[..., 0]
        cache[:, position] = m.k(x)[:, None]
        return m.weights(scores)

    return Net(forward, q=nn.Linear(8, 8), k=nn.Linear(8, 8), weights=nn.Softmax(-1))


@model(normal(4), writes=True)
def echo():
    def forward(m, x):
        y = m.out(x + m.line[0])
        m.line.copy_(torch.cat([m.line[1:], x.mean(0, keepdim=True)]))
        return y

    return Net(forward, out=mlp(4, 8, 4), line=torch.zeros(9, 4))


@model(normal(4), writes=True)
def running_mean():
    def forward(m, x):
        m.mean.mul_(0.9).add_(0.1 * x.mean(0))
        return m.out(x - m.mean)

    return Net(forward, out=mlp(4, 8, 2, act=nn.Softplus), mean=torch.zeros(4))
