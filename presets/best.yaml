# The most accurate detector, with no studies: `quick` with tuning.
text_views: [tfidf, roberta]
autoencoders: [jointAAE]
grid.latents: [350]
grid.classifiers: [logistic, svm]
subsets.enabled: false
single_views.enabled: false
references.enabled: false
mvir.enabled: false
mvir_studies.ablations.enabled: false
mvir_studies.layers.enabled: false
mvir_studies.views.enabled: false
