# As close to the two papers as frozen backbones and a validation split allow. Falcon-7B is a 14 GB download.
keep_dateline: true
text_views: [tfidf, cv, word2vec, glove, fasttext, roberta, falcon]
view_settings.roberta.cleaned: true
view_settings.falcon.cleaned: true
view_settings.roberta.layers: 1
view_settings.falcon.layers: 1
scaling: minmax
training.start: random
training.epochs: 100
training.patience: 0
training.batch_size: 2000
training.learning_rate: 0.001
training.variance_floor: 0
training.weigh_latent: false
grid.recipe: authors
views: 12
regions.model: vgg19
pairs.enabled: false
mvir.epochs: 50
mvir.patience: 0
mvir.learning_rate: 0.0001
mvir.diversity: 0
mvir.standardise: false
mvir_studies.tuned: true
tuning.enabled: false
