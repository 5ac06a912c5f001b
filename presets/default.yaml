# The default of every value that another preset changes. Each preset is applied on top of this one.
keep_dateline: false
text_views: [tfidf, cv, word2vec, glove, fasttext, roberta, smollm]
view_settings.roberta.cleaned: false
view_settings.falcon.cleaned: false
view_settings.roberta.layers: null
view_settings.falcon.layers: null
scaling: balanced
autoencoders: [jointAAE, wAAE, mVAE, me_mVAE, DVCCA, MoPoEVAE, mvtCAE]
training.start: spectral
training.epochs: 100
training.patience: 1
training.batch_size: 1000
training.learning_rate: 0.0001
training.variance_floor: 0.05
training.weigh_latent: true
grid.latents: [7, 21, 70, 350, 700, 3500]
grid.classifiers: [logistic, svm, random_forest, naive_bayes, mlp, extra_trees, knn]
grid.recipe: sized
subsets.enabled: true
single_views.enabled: true
references.enabled: true
views: 8
regions.model: resnet50
pairs.enabled: true
mvir.enabled: true
mvir.epochs: 20
mvir.patience: 2
mvir.learning_rate: 0.0003
mvir.diversity: 0.1
mvir.standardise: true
mvir_studies.tuned: false
mvir_studies.ablations.enabled: true
mvir_studies.layers.enabled: true
mvir_studies.views.enabled: true
tuning.enabled: true
