from cudamatrix.cli import main

main()
