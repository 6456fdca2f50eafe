from pano_batch.cli.app import main

main()
