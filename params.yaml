# Every setting of the pipeline. Veriview's docs/parameters.md explains each one.
# Keep comments on lines of their own: `dvc exp run -S` can damage one that follows a list.

datasets: [demo]
sources:
  demo:
    reader: demo
keep_dateline: false
split_seed: 0
seeds: [0]
choose_by: macro_f1

text_views: [tfidf, cv, word2vec, glove, fasttext, roberta, smollm]
view_settings:
  tfidf:
    kind: counts
    weighting: tfidf
    max_words: 10000
  cv:
    kind: counts
    weighting: count
    max_words: 10000
  word2vec:
    kind: word2vec
    size: 100
    pretrained: null
  glove:
    kind: glove
    size: 100
    pretrained: null
  fasttext:
    kind: fasttext
    size: 100
    pretrained: null
  roberta:
    model:
      en: FacebookAI/roberta-base
      zh: google-bert/bert-base-chinese
      other: FacebookAI/xlm-roberta-base
    max_tokens: null
    layers: null
    cleaned: false
  smollm:
    model:
      en: HuggingFaceTB/SmolLM2-135M
      other: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    max_tokens: null
    layers: null
    cleaned: false
  falcon:
    model: tiiuae/falcon-7b
    max_tokens: null
    layers: null
    cleaned: false
  image:
    kind: image
    model: resnet50
scaling: balanced

autoencoders: [jointAAE, wAAE, mVAE, me_mVAE, DVCCA, MoPoEVAE, mvtCAE]
training:
  start: spectral
  hidden: []
  epochs: 100
  patience: 1
  min_gain: 0.01
  batch_size: 1000
  learning_rate: 0.0001
  kl_warmup: 10
  variance_floor: 0.05
  weigh_latent: true
  source_view: tfidf
  alpha: 0.5
  max_subsets: 127
grid:
  enabled: true
  latents: [7, 21, 70, 350, 700, 3500]
  classifiers: [logistic, svm, random_forest, naive_bayes, mlp, extra_trees, knn]
  recipe: sized
subsets:
  enabled: true
  autoencoder: jointAAE
  latent: 70
  search: all
  limit: 120
single_views:
  enabled: true
references:
  enabled: true

# MViR's number of views.
views: 8
tokens:
  model:
    en: google-bert/bert-base-uncased
    zh: google-bert/bert-base-chinese
    other: google-bert/bert-base-multilingual-cased
  max_tokens: 160
regions:
  model: resnet50
  max_images: 4
mvir:
  enabled: true
  width: 256
  heads: 4
  layers: 3
  dropout: 0.5
  epochs: 20
  patience: 2
  batch_size: 32
  learning_rate: 0.0003
  diversity: 0.1
  standardise: true
  residual: false
  tuned_layers: 1
mvir_studies:
  tuned: false
  ablations:
    enabled: true
  layers:
    enabled: true
    values: [2, 3, 4]
  views:
    enabled: true
    values: [2, 4, 8, 12, 16, 20]

# For the detector: whether an image fits its text.
pairs:
  enabled: true
  model:
    en: google/siglip-base-patch16-224
    other: google/siglip2-base-patch16-224

# For the detector: a few layers of this view's model are trained, on tokens that are cached below them.
tuning:
  enabled: true
  view: roberta
  from_layer: null
  layers: null
  folds: 3
  epochs: 2
  batch_size: 32
  learning_rate: 0.0001

detector:
  model: auto
  folds: 5
  min_recall: null
  min_precision: null
  cascade: true
  ignore_style: false
  refit_on_all: false
  pack_backbones: false

# Where a run happens. Of these, only precision is part of a result.
compute:
  device: auto
  precision: auto
  workers: 0
  threads: 0
  scheduler: null
  timeout: 30
