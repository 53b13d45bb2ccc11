from isapca.firmware.start import main

main()
