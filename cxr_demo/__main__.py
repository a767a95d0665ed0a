from cxr_demo.cli import main

raise SystemExit(main())
