project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    css: site.css
    toc: true
    html-math-method: mathml
    code-overflow: wrap
    code-summary: Solution
    grid:
      body-width: 1000px

website:
  title: bcgplvm
  search: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents: tutorials/*.ipynb
      - section: Experiments
        contents: experiments/*.ipynb
      - section: Manual
        contents: manual/*.ipynb
      - section: Source
        contents:
          - auto: "/[0-9]*.ipynb"
          - section: Data
            contents: data/*.ipynb
          - section: Gaussian process
            contents: gp/*.ipynb
          - section: Time
            contents: time/*.ipynb
          - section: Noise
            contents: noise/*.ipynb
          - section: Fit
            contents: fit/*.ipynb
          - section: Files
            contents: io/*.ipynb
          - section: Tables
            contents: tables/*.ipynb
          - section: The explorer's page
            contents: page/*.ipynb
          - section: Command line
            contents: cli/*.ipynb
