"""Models made of torch.nn's own layers."""

from tiny import BATCH, LENGTH, TARGET_LENGTH, WORDS, case, signals, tokens
from torch import nn

from torch_conformance import Inputs


def lstm():
    model = nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)
    return case(model, signals(2, 4, 6), {"input": {0: BATCH, 1: LENGTH}})


def elman_rnn():
    model = nn.Sequential(nn.Embedding(WORDS, 6), nn.RNN(6, 8, bidirectional=True))
    return case(model, lambda seed: Inputs(tokens(seed).T))


def transformer():
    def inputs(seed):
        source, target = signals(2, 6, 16)(seed).args[0], signals(2, 4, 16)(seed + 10).args[0]
        return Inputs(source, target, tgt_mask=nn.Transformer.generate_square_subsequent_mask(4))

    dynamic = {"src": {0: BATCH, 1: LENGTH}, "tgt": {0: BATCH, 1: TARGET_LENGTH}}
    dynamic["tgt_mask"] = {0: TARGET_LENGTH, 1: TARGET_LENGTH}
    return case(nn.Transformer(16, 2, 1, 1, 32, batch_first=True), inputs, dynamic)


def fasttext():
    model = nn.Sequential(nn.EmbeddingBag(WORDS, 8, padding_idx=3), nn.Linear(8, 4))
    return case(model, lambda seed: Inputs(tokens(seed)))
