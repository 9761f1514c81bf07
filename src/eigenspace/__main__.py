from eigenspace.cli import main

raise SystemExit(main())
