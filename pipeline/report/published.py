"""The papers' settings, and scores quoted from Table 1 of the MViR paper. None of them was measured here."""

from pipeline.config import Tokens

# By their names in params.yaml. Where the autoencoder paper is silent, these are its authors' program's.
AUTOENCODER_SETTINGS: dict[str, object] = {
    "text_views": ["tfidf", "cv", "word2vec", "glove", "fasttext", "roberta", "falcon"],
    "autoencoders": ["jointAAE", "wAAE", "mVAE", "me_mVAE", "DVCCA", "MoPoEVAE", "mvtCAE"],
    "grid.latents": [7, 21, 70, 350, 700, 3500],
    "grid.classifiers": ["logistic", "svm", "random_forest", "naive_bayes", "mlp", "extra_trees", "knn"],
    "training.hidden": [],
    "training.epochs": 100,
    "training.batch_size": 2000,
    "training.learning_rate": 0.001,
    "training.kl_warmup": 10,
    "training.source_view": "tfidf",
    "training.alpha": 0.5,
}
SUBSET_SETTINGS: dict[str, object] = {"subsets.autoencoder": "jointAAE", "subsets.latent": 70}
MVIR_SETTINGS: dict[str, object] = {
    "views": 12,
    "regions.model": "vgg19",
    "mvir.width": 256,
    "mvir.heads": 4,
    "mvir.layers": 3,
    "mvir.dropout": 0.5,
    "mvir.epochs": 50,
    "mvir.batch_size": 32,
    "mvir.learning_rate": 0.0001,
}
# By language.
MVIR_TEXT = {
    "en": Tokens(model="google-bert/bert-base-uncased", max_tokens=394),
    "zh": Tokens(model="google-bert/bert-base-chinese", max_tokens=160),
}

COLUMNS = ("accuracy", *(f"{score}_{label}" for label in ("fake", "real") for score in ("precision", "recall", "f1")))
# By reader.
TABLE_1 = {
    "weibo": {
        "EANN": (0.827, 0.847, 0.812, 0.829, 0.807, 0.843, 0.825),
        "SAFE": (0.816, 0.818, 0.815, 0.817, 0.816, 0.818, 0.817),
        "MCAN": (0.899, 0.913, 0.889, 0.901, 0.884, 0.909, 0.897),
        "CAFE": (0.840, 0.855, 0.830, 0.842, 0.825, 0.851, 0.837),
        "FND-CLIP": (0.907, 0.914, 0.901, 0.907, 0.917, 0.901, 0.908),
        "MSACA": (0.903, 0.935, 0.873, 0.903, 0.872, 0.935, 0.902),
        "EVENT-RADAR": (0.919, 0.924, 0.905, 0.914, 0.932, 0.915, 0.924),
        "MViR": (0.924, 0.944, 0.906, 0.920, 0.906, 0.941, 0.928),
    },
    "gossipcop": {
        "EANN": (0.864, 0.702, 0.518, 0.594, 0.887, 0.956, 0.920),
        "SAFE": (0.838, 0.758, 0.558, 0.643, 0.857, 0.937, 0.895),
        "SPOTFAKE": (0.858, 0.732, 0.372, 0.494, 0.866, 0.962, 0.914),
        "CAFE": (0.867, 0.732, 0.409, 0.587, 0.887, 0.957, 0.921),
        "FND-CLIP": (0.880, 0.761, 0.549, 0.638, 0.899, 0.959, 0.928),
        "MSACA": (0.887, 0.816, 0.538, 0.648, 0.897, 0.971, 0.933),
        "RaCMC": (0.879, 0.745, 0.563, 0.641, 0.902, 0.954, 0.927),
        "MViR": (0.895, 0.784, 0.619, 0.692, 0.914, 0.963, 0.937),
    },
}
